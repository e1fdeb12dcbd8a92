"""Worker processes, which answer the requests of plans.

Workers keep no state and plans advance in a fixed order, so no result depends on how many workers
there are or on which is quicker.
"""

import collections
import os
import select
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

from hexjax.games.description import Description
from hexjax.games.plans import run_together
from hexjax.games.records import CRASHED, HUNG, GameInfo, Outcome, Plan, Result, Start, Try
from hexjax.games.story import Story
from runjax import UserError

_SILENCE_SECONDS = 60  # and one for each command: a worker that is stopped cannot watch itself


class _Worker:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        # Room for a batch of states, so that neither side is woken early.
        for end in (ours, theirs):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**20)
        path = [os.path.abspath(entry) for entry in sys.path]  # noqa: PTH100
        # Not multiprocessing: forking is unsafe beside JAX, and spawning needs a __main__ guard.
        program = f"import sys; sys.path[:] = {path!r}; from hexjax.games.worker import serve; "
        with theirs:
            self.process = subprocess.Popen(
                # Without -P, Python 3.13 trips over the worker's deleted working folder.
                [sys.executable, "-P", "-c", f"{program}serve({theirs.fileno()})"],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers
            )
        self._connection = Connection(ours.detach())
        self._poller = select.poll()
        self._poller.register(self._connection, select.POLLIN)
        self.close = weakref.finalize(self, _end, self.process, self._connection)

    def send(self, message: object) -> None:
        try:
            self._connection.send(message)
        except OSError:
            self.close()

    def receive(self, commands: int = 0) -> Any:
        """The next answer, or None if the worker is lost. An error that it sends is raised."""
        if self._connection.closed:
            return None
        try:
            has_answered = self._poller.poll(1000 * (_SILENCE_SECONDS + commands))
            answer = self._connection.recv() if has_answered else None
        except (EOFError, OSError):
            return None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _end(process: subprocess.Popen, connection: Connection) -> None:
    process.kill()
    process.wait()
    connection.close()


class Pool:
    def __init__(self, story: Story, description: Description, size: int) -> None:
        self._story, self.workers = story, [_Worker() for _ in range(size)]
        self.counts = collections.Counter[str]()
        """`commands` played, probes included, and how often the `watchdog` had to act."""
        self._is_interrupted, self._lock = False, threading.RLock()
        self.describe(description)

    def describe(self, description: Description) -> None:
        """Has every worker play the story by this description from now on."""
        self._description = description
        self.info = self._load(self.workers)

    def close(self) -> None:
        while self.workers:
            self.workers.pop().close()

    def run(self, plans: Sequence[Plan[Result]]) -> list[Result]:
        with self._lock:  # compiled code may call from several threads
            return run_together(plans, self._ask)

    def _ask(self, requests: list[Start | Try]) -> list[list[Outcome]]:
        if not self.workers:
            raise UserError("this game has been closed; open it again")
        count = len(self.workers)
        if self._is_interrupted:  # answers to abandoned requests may still be on their way
            for slot in range(count):
                self._replace(slot)
        self._is_interrupted = True
        sizes = [1 if isinstance(each, Start) else len(each.commands) for each in requests]
        by_size = sorted((at for at, size in enumerate(sizes) if size), key=sizes.__getitem__)
        shares = [by_size[slot::count] for slot in range(min(count, len(by_size)))]
        for worker, share in zip(self.workers, shares, strict=False):
            worker.send([requests[at] for at in share])
        answers: dict[int, list[Outcome]] = {}
        for slot, share in enumerate(shares):
            if (received := self.workers[slot].receive(sum(sizes))) is None:
                self._replace(slot)
                received = [self._ask_singly(slot, requests[at]) for at in share]
            answers.update(zip(share, received, strict=True))
        self._is_interrupted = False
        outcomes = [outcome for some in answers.values() for outcome in some]
        outcomes += [view for outcome in outcomes for view in outcome.views]
        self.counts["commands"] += len(outcomes)
        self.counts["watchdog"] += sum(o.error in (HUNG, CRASHED) for o in outcomes if o.error)
        return [answers.get(at, []) for at in range(len(requests))]

    def _ask_singly(self, slot: int, request: Start | Try) -> list[Outcome]:
        """Repeats a lost request one command at a time, so that only the one that crashes fails."""
        singles, outcomes = [request], list[Outcome]()
        if isinstance(request, Try):
            singles = [request._replace(commands=[each], views=()) for each in request.commands]
        for single in singles:
            self.workers[slot].send([single])
            if (received := self.workers[slot].receive()) is None:
                self._replace(slot)
            outcomes += received[0] if received else [Outcome("", error=CRASHED)]
        return outcomes

    def _replace(self, slot: int) -> None:
        self.workers[slot].close()
        self.workers[slot] = _Worker()
        self._load([self.workers[slot]])

    def _load(self, workers: list[_Worker]) -> GameInfo:
        try:
            for worker in workers:
                worker.send((self._story, self._description))
            if all(infos := [worker.receive() for worker in workers]):
                return infos[0]
            raise UserError(f"the emulator cannot start {self._story.path}; get a sound copy of it")
        except BaseException:
            self.close()
            raise
