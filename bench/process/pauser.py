"""Pauses and resumes all the processes of one engine."""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from boostbench.process import tree

# Only /proc says whether a thread is running at this instant.
SUPPORTED = sys.platform == "linux"
# A JVM compiles in the background, also while the job itself is waiting for a timer.
_BACKGROUND_THREADS = (b"C1 Compiler", b"C2 Compiler")
_REMEMBERED_THREADS = 8


def resume_when_closed(pipe: int, group: int) -> None:
    """Have the system resume a process group when the writer of `pipe` ends, however it ends.

    A paused process could not notice that by itself.
    """
    if sys.platform == "linux":
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGCONT)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


class Pauser:
    def __init__(self, session: int, file: Path) -> None:
        """`file` is the one that the engine's ranks know through `pausing.VARIABLE`."""
        self._session, self._file = session, os.open(file, os.O_CREAT | os.O_WRONLY, 0o600)
        self._groups = {session}
        self._recent: list[str] = []
        self._seconds = 0.0
        self.pauses = 0
        self._publish()

    def clock(self) -> float:
        """Seconds, not counting pauses."""
        return time.perf_counter() - self._seconds

    def pause_during(self, others: Callable[[], None]) -> bool:
        """Call `others` with the engine paused. Return False, at once, if now is a bad moment."""
        spent = time.thread_time()
        # Timers and remote work go on during a pause, so a wait would be undercounted.
        if not self._running():
            return False
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        # Pausing and resuming take a core from the engine, so that time counts as paused too.
        began = time.perf_counter() - (time.thread_time() - spent)
        try:
            self._groups = set(filter(self._still_ours, self._groups))
            self._signal(signal.SIGSTOP)
            # Looking takes time, so it is done only once the known groups have stopped.
            while (groups := tree.groups(self._session)) != self._groups:
                self._groups = groups
                self._signal(signal.SIGSTOP)
            others()
        finally:
            self._seconds += time.perf_counter() - began
            spent = time.thread_time()
            self._publish()
            fcntl.flock(self._file, fcntl.LOCK_UN)
            self._signal(signal.SIGCONT)
            self._seconds += time.thread_time() - spent
            self.pauses += 1
        return True

    def close(self) -> None:
        os.close(self._file)

    def _publish(self) -> None:
        os.pwrite(self._file, f"{self._seconds:020.6f}".encode(), 0)

    def _still_ours(self, group: int) -> bool:
        """A group may have ended since the last pause, and its number gone to another program."""
        with suppress(OSError):
            return os.getsid(group) == self._session
        return False

    def _signal(self, number: int) -> None:
        for group in self._groups:
            with suppress(OSError):
                os.killpg(group, number)

    def _running(self) -> bool:
        """Whether a thread is on a core or waiting for one. The last ones found are tried first."""
        found = next(filter(_is_running, self._threads()), None)
        if found:
            others = (thread for thread in self._recent if thread != found)
            self._recent = [found, *others][:_REMEMBERED_THREADS]
        return found is not None

    def _threads(self) -> Iterator[str]:
        yield from self._recent
        # The newest first: those are the workers.
        for pid in reversed(tree.pids(self._session)):
            with suppress(OSError):
                threads = os.listdir(f"/proc/{pid}/task")  # noqa: PTH208
                yield from (f"/proc/{pid}/task/{thread}/stat" for thread in threads)


def _is_running(stat: str) -> bool:
    try:
        with open(stat, "rb", buffering=0) as file:  # noqa: PTH123
            name, _, rest = file.read(64).partition(b"(")[2].rpartition(b") ")
    except OSError:
        return False
    return rest.startswith(b"R") and not name.startswith(_BACKGROUND_THREADS)
