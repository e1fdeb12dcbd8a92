import contextlib
import resource
import subprocess
import sys
import threading
from unittest import mock

import pytest

from .kinds import unpack

_CHANGES = ("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate")


@pytest.fixture
def stored(name, tmp_path, monkeypatch):
    """Works in a folder that holds the archive of the test's `name`."""
    unpack(name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run"


@pytest.fixture(scope="session")
def before_each_write():
    """Calls a function before each change to a file. A kill there leaves what is then on disk."""
    callbacks = []

    def hook(event, arguments):
        is_write = callbacks and event == "open" and set(str(arguments[1])) & set("wax")
        is_ours = callbacks and threading.current_thread() is threading.main_thread()
        if is_ours and (is_write or event in _CHANGES):
            callback = callbacks.pop()  # it writes too
            try:
                callback()
            finally:
                callbacks.append(callback)

    @contextlib.contextmanager
    def calling(callback):
        callbacks.append(callback)
        try:
            yield
        finally:
            callbacks.clear()

    sys.addaudithook(hook)
    return calling


@pytest.fixture(scope="session")
def full_disk():
    """Within it, no file can grow past so many bytes. Workers may have a disk of their own."""
    unlimited, start_process = resource.getrlimit(resource.RLIMIT_FSIZE)[0], subprocess.Popen

    @contextlib.contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    @contextlib.contextmanager
    def full(size, for_workers=False):
        start = start_process if for_workers else limited(unlimited)(start_process)
        with limited(size), mock.patch("subprocess.Popen", start):
            yield

    return full
