"""An engine inside the harness's own process, which is where a notebook's Spark session lives."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import pyarrow as pa

from boostbench.process.client import Reply, append_to_log, timeout_error
from boostbench.process.server import EngineServer


class InProcessClient:
    """Replaces an `EngineProcess`. It has no processes to measure or to kill."""

    def __init__(self, log: Path, mask: Callable[[str], str]) -> None:
        self._server, self._thread = EngineServer(), ThreadPoolExecutor(1)
        self._log = lambda text: append_to_log(log, mask(text))
        self._cpus = pa.cpu_count()

    def handshake(self, timeout: float) -> float:
        return 0

    def call(self, do: str, timeout: float, **arguments: Any) -> Reply:
        began = time.perf_counter()
        reply = self._thread.submit(self._server.handle, {"do": do, **arguments}, self._log)
        if not wait([reply], timeout).done:
            raise timeout_error(do)
        # Building an engine sets this for its process, which here is the caller's.
        pa.set_cpu_count(self._cpus)
        return Reply.parse(reply.result(), time.perf_counter() - began)

    def close(self, graceful: bool) -> None:
        self._server.stop()
        self._thread.shutdown(wait=False)
