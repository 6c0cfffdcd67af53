"""The engine process: holds one engine, and does what the harness asks, in lines of JSON."""

import contextlib
import json
import math
import os
import queue
import re
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import IO, Any

from boostbench.errors import Unavailable, Unsupported
from boostbench.process import tree

# Raised when a message changes, since the two ends may come from different versions.
PROTOCOL = 1
# How long an engine may take to cancel its jobs before its processes are killed.
STOP_SECONDS = 20
# Spark ends Python workers that have idled for a minute, as they do while other cells take turns.
# A warm sample must not pay for that, so an engine that has waited this long is roused first.
DOZING_SECONDS = 40


class EngineServer:
    """Each public method answers the message of that name."""

    def __init__(self) -> None:
        self._engine: Any = None
        self._model: Any = None
        self._used = math.inf

    def build(self, settings: dict[str, Any], job: dict[str, Any]) -> None:
        import pyarrow as pa

        from boostbench.engines.job import Job
        from boostbench.engines.settings import Settings

        self._job = Job.model_validate(job)
        pa.set_cpu_count(self._job.cores)
        self._settings = Settings.model_validate(settings)
        self._engine = self._settings.build()

    def provision(self) -> dict[str, str]:
        """Fetch what is fetched only once, which is no part of start-up. Name the versions."""
        from boostbench.measure.provenance import versions

        if hasattr(self._engine, "provision"):
            self._engine.provision(self._job)
        return versions()

    def start(self) -> None:
        if hasattr(self._engine, "start"):
            self._engine.start(self._job)

    def load(self, job: dict[str, Any]) -> None:
        self._job, self._model = self._job.model_validate(job), None
        if time.monotonic() - self._used > DOZING_SECONDS and hasattr(self._engine, "rouse"):
            self._engine.rouse(self._job)

    def fit(self) -> None:
        self._model = self._engine.fit(self._job)

    def predict(self) -> None:
        from boostbench.engines.custom import python_class

        if (predictions := self._engine.predict(self._job, self._model)) is not None:
            python_class.stage_predictions(self._job, predictions)

    def account(self) -> dict[str, Any]:
        from boostbench.engines.custom import python_class

        self._used = time.monotonic()
        account = getattr(self._engine, "account", python_class.account)
        return account(self._job, self._model).model_dump(mode="json")

    def keep(self) -> None:
        """Stage what an engine has only in memory."""
        if hasattr(self._engine, "keep"):
            self._engine.keep(self._job, self._model)

    def stop(self) -> None:
        """Give the engine a while to cancel its jobs, whatever it is doing."""

        def attempt() -> None:
            # One that has not started has nothing to stop.
            with contextlib.suppress(AttributeError):
                self._engine.stop()

        stopping = threading.Thread(target=attempt, daemon=True)
        stopping.start()
        stopping.join(STOP_SECONDS)

    def close(self, scratch: str) -> None:
        """End the engine's processes and this one, in whatever state they are."""
        if self._engine is not None and (self._settings.remote or self._settings.class_):
            self.stop()
        tree.end(os.getsid(0))
        shutil.rmtree(scratch, ignore_errors=True)
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(0)


def answer(
    host: EngineServer, request: dict[str, Any], log: Callable[[str], object]
) -> dict[str, Any]:
    try:
        return {"result": getattr(host, request.pop("do"))(**request)}
    except Exception as error:
        log(traceback.format_exc())
        status = {Unsupported: "unsupported", Unavailable: "unavailable"}.get(type(error), "failed")
        return {"status": status, "reason": cause(error)}


def cause(error: Exception) -> str:
    """An error in a line or two. The log has the rest."""
    plain = type(error) in (Unsupported, Unavailable, RuntimeError)
    text = str(error) if plain else f"{type(error).__name__}: {error}"
    text = re.split(r"Stack trace:|\n\s+at ", text)[0]
    text = re.sub(r"(?s)^Py4J\w+: .*?SparkException: ", "Spark: ", text)
    # A traceback from a worker says what happened in its last line.
    if "Traceback (most recent call last)" in text:
        text = text.strip().splitlines()[-1]
    return " ".join(text.split())


def main() -> None:
    requests, replies = os.fdopen(int(sys.argv[1])), os.fdopen(int(sys.argv[2]), "w", buffering=1)
    for pipe in (requests, replies):
        os.set_inheritable(pipe.fileno(), False)
    host, inbox = EngineServer(), queue.SimpleQueue[str]()

    def listen(requests: IO[str]) -> None:
        for line in requests:
            inbox.put(line)
        # However the harness ends, the system closes its end of the pipe.
        host.close(sys.argv[3])

    threading.Thread(target=listen, args=(requests,), daemon=True).start()
    reply: dict[str, Any] = {"result": PROTOCOL}
    while True:
        with contextlib.suppress(BrokenPipeError):
            replies.write(json.dumps(reply) + "\n")
        reply = answer(host, json.loads(inbox.get()), sys.stderr.write)


if __name__ == "__main__":
    main()
