"""An engine inside the harness's own process, which is where a notebook's Spark session lives."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa

from boostbench.host import EngineServer, answer
from boostbench.process.client import Answer, append, overdue


class InProcessClient:
    """Stands in for an `EngineProcess`. It has no processes to measure or to kill."""

    def __init__(self, log: Path, mask: Callable[[str], str]) -> None:
        self._host, self._thread = EngineServer(), ThreadPoolExecutor(1)
        self._log = lambda text: append(log, mask(text))
        self._cpus = pa.cpu_count()

    def greet(self, timeout: float) -> float:
        return 0

    def ask(self, do: str, timeout: float, **arguments: Any) -> Answer:
        began = time.perf_counter()
        reply = self._thread.submit(answer, self._host, {"do": do, **arguments}, self._log)
        if not wait([reply], timeout).done:
            raise overdue(do)
        # Building an engine sets this for its process, which here is the caller's.
        pa.set_cpu_count(self._cpus)
        return Answer.of(reply.result(), time.perf_counter() - began)

    def cpu_seconds(self) -> float:
        return 0

    def watch_memory(self, wanted: bool) -> AbstractContextManager[list[int]]:
        return nullcontext([])

    def close(self, patient: bool = True) -> None:
        self._host.stop()
        self._thread.shutdown(wait=False)
