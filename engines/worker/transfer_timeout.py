"""Puts a time limit on the harness's transfers to and from a remote store.

They run in a process of their own. Arrow cannot cancel a request, and waits for it at exit, so a
stalled one in a thread would keep the harness from ending.
"""

import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

T = TypeVar("T")

# A store that has just stalled is not given the whole limit again, only to be cleaned up.
CLEAN_UP_SECONDS = 2


class _TransferProcess:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._stalled = seconds, False
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...], clean_up: bool) -> Any:
        seconds = self._seconds
        if clean_up and self._stalled:
            seconds = min(seconds, CLEAN_UP_SECONDS)
        _, pipe = self._running = self._running or _start()
        try:
            pipe.send((function, arguments))
            self._stalled = not pipe.poll(seconds)
            if self._stalled:
                raise TimeoutError(
                    f"A transfer to or from staging ran past the timeout of {seconds:g} s. "
                    "Check the store, or raise --timeout."
                )
            result, error = pipe.recv()
        except EOFError:
            self.stop()
            raise OSError("The process that transfers files to and from staging died.") from None
        except BaseException:
            self.stop()
            raise
        if error:
            raise error
        return result

    def stop(self) -> None:
        running, self._running = self._running, None
        if running:
            process, pipe = running
            process.kill()
            process.wait()
            pipe.close()


_current: ContextVar[_TransferProcess | None] = ContextVar("transfers", default=None)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """In this block, a transfer that takes longer raises `TimeoutError`."""
    token = _current.set(process := _TransferProcess(seconds))
    try:
        yield
    finally:
        _current.reset(token)
        process.stop()


def run(function: Callable[..., T], *arguments: Any, clean_up: bool = False) -> T:
    """Call a function that can be pickled, within the time limit if there is one."""
    process = _current.get()
    return process.call(function, arguments, clean_up) if process else function(*arguments)


def _start() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            # Ctrl-C is for the harness, which still has to clean up.
            start_new_session=True,
        )
    return process, ours


def _serve(pipe: Connection) -> None:
    requests = queue.SimpleQueue[Any]()

    def receive() -> None:
        # The pipe closes when the harness dies, which must end a stalled transfer too.
        try:
            while True:
                requests.put(pipe.recv())
        finally:
            os._exit(0)

    threading.Thread(target=receive, daemon=True).start()
    while True:
        function, arguments = requests.get()
        try:
            pipe.send((function(*arguments), None))
        except Exception as error:
            pipe.send((None, error))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
