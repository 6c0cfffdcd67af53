"""Warm worker processes on this machine."""

import gc
import multiprocessing
import signal
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any


class Pool:
    """Processes that are addressed by number, which `concurrent.futures` does not allow."""

    def __init__(self, size: int, modules: list[str]) -> None:
        # The imports run once, in a process that never trains: OpenMP is not fork-safe.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(modules)
        self._pipes: list[Connection] = []
        self._processes: list[BaseProcess] = []
        for _ in range(size):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs,), daemon=True)
            process.start()
            theirs.close()
            self._pipes.append(ours)
            self._processes.append(process)
        for worker in range(size):
            self.wait(worker)

    def __len__(self) -> int:
        return len(self._pipes)

    def submit(self, worker: int, function: Callable[..., object], *arguments: Any) -> None:
        self._pipes[worker].send((function, arguments))

    def wait(self, worker: int) -> None:
        if error := self._pipes[worker].recv():
            raise RuntimeError(error)

    def lost_worker(self) -> str | None:
        for process in self._processes:
            # A peer can fail on a dead worker just before the system reports it.
            process.join(0.01)
            if (code := process.exitcode) is not None:
                return f"Worker process {process.pid} {describe_exit(code)}."
        return None


def describe_exit(code: int) -> str:
    return f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"


def _serve(pipe: Connection) -> None:
    # Garbage collection would go through every module, and copy the pages that the workers share.
    gc.freeze()
    pipe.send(None)
    while True:
        function, arguments = pipe.recv()
        try:
            function(*arguments)
            pipe.send(None)
        except Exception as error:
            traceback.print_exc()
            pipe.send(f"{type(error).__name__}: {error}")
