"""Reading text as people save it, and writing files whole or not at all."""

import contextlib
import errno
import json
import math
import os
import platform
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

import filelock
import psutil
from charset_normalizer import from_bytes

from runjax.errors import UserError

Parsed = TypeVar("Parsed")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_DRAFT = re.compile(r"\..+\.(?:(?P<host>[0-9a-f]{8})-)?(?P<pid>\d{1,9})\.tmp")
_DAY = 24 * 3600


def expanded(path: str | Path) -> Path:
    """With `~` spelled out. Unlike `Path.expanduser`, it leaves an unknown user as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream that becomes `path` only if the block ends well."""
    _delete_dead_drafts(path.parent)
    draft = path.with_name(f".{path.name}.{_HOST}-{os.getpid()}.tmp")
    draft.unlink(missing_ok=True)  # a link in a stranger's folder must not be followed
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _delete_dead_drafts(folder: Path) -> None:
    """Those of killed processes. Another machine's processes cannot be seen, so they get a day."""
    for draft in folder.glob(".*.tmp"):
        if named := _DRAFT.fullmatch(draft.name):
            with contextlib.suppress(OSError):
                is_local = named["host"] in (None, _HOST)
                is_dead = is_local and not psutil.pid_exists(int(named["pid"]))
                if is_dead or time.time() - draft.lstat().st_mtime > _DAY:
                    draft.unlink()


@contextlib.contextmanager
def replacing_folder(path: Path, draft: Path) -> Iterator[None]:
    """Makes the empty folder `draft`, which becomes `path` only if the block ends well."""
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield
        for file in draft.rglob("*"):
            sync(file)
        discard(path)
        draft.rename(path)
    except Exception as error:
        # Orbax and safetensors report a full disk by errors of their own.
        if code := next((code for code in NO_ROOM if os.strerror(code) in str(error)), None):
            raise OSError(code, os.strerror(code), str(path)) from error
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def discard(folder: Path) -> None:
    """Deletes a folder, of which no part is left under its name if the process dies meanwhile."""
    aside = folder.with_name(f".{folder.name}.discarded")
    shutil.rmtree(aside, ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(aside), ignore_errors=True)


def locked(file: Path, refusal: str) -> contextlib.AbstractContextManager[object]:
    """Takes a lock for a `with` block. If another has it, `refusal` is raised as a `UserError`."""
    try:
        return filelock.FileLock(file).acquire(timeout=0)
    except filelock.Timeout:
        raise UserError(refusal) from None


def sync(file: Path) -> None:
    """Has a file outlast a power cut."""
    if file.is_file():
        with file.open("ab") as stream:
            os.fsync(stream.fileno())


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


def write_json(path: Path, record: Any) -> None:
    write_text(path, json.dumps(record, indent=2) + "\n")


def read_bytes(path: Path, what: str, limit: int) -> bytes:
    """The contents of a user's file of at most `limit` bytes; `what` names it in errors."""
    try:
        with path.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size  # a pipe has none
            data = stream.read(limit + 1) if size <= limit else b""
    except OSError as error:
        raise UserError(f"cannot read the {what} {path}: {error.strerror}") from None
    if max(size, len(data)) > limit:
        raise UserError(f"{path} is over {limit:,} bytes, too large for a {what}; check the path")
    return data


def decode(data: bytes, what: str, encoding: str | None = None, mend: str = "") -> str:
    """Text in UTF-8, UTF-16 or the `encoding` named, with its line ends made `\\n`.

    A code page is never guessed. `mend` is the reader's other way, besides saving the file anew.
    """
    pages = [encoding] if encoding else ["utf_8", "utf_16"]
    # The threshold would refuse text in the right encoding for having too many accents.
    match = from_bytes(data, cp_isolation=pages, threshold=math.inf).best()
    if match is None:
        expected = f"the encoding {encoding!r}" if encoding else "the encoding UTF-8 or UTF-16"
        raise UserError(f"{what} is not text in {expected}; save it as UTF-8{mend}")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, what: str, limit: int) -> str:
    """A user's text file of at most `limit` bytes; `what` names it in errors."""
    return decode(read_bytes(path, what, limit), f"the {what} {path}")


def read_versioned(
    path: Path, what: str, limit: int, newest: int, parse: Callable[[dict[str, Any]], Parsed]
) -> Parsed:
    """One of our own JSON files, whose `format_version` is at most `newest`."""
    text = read_text(path, what, limit)
    try:
        if (saved := json.loads(text))["format_version"] <= newest:
            return parse(saved)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = repr(error)[:200]
        raise UserError(f"{path} is damaged or not a {what} ({cause}); give another") from None
    raise UserError(f"{path} was written by a newer hexmem; upgrade to open it")


def require_empty(folder: Path) -> None:
    """Refuses a file, or a folder with anything but hidden files, which writing might spoil."""
    if folder.is_file():
        raise UserError(f"{folder} is a file; use a new or empty folder")
    if any(folder.glob("[!.]*")):
        raise UserError(f"{folder} holds other files; use a new or empty folder")
