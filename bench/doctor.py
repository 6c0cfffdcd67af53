"""Checks what a run depends on, one thing at a time, and says how to fix what it finds."""

import sys
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from boostbench.base import cache, system
from boostbench.base.redact import Redactor
from boostbench.engines.libraries import library
from boostbench.engines.settings import Settings
from boostbench.engines.worker import transfer_timeout
from boostbench.engines.worker.staging import Staging, join
from boostbench.measure.cell_runner import CellRunner
from boostbench.reports.results import Cell
from boostbench.suite import plan, workload
from boostbench.suite.schema import Suite, Workload

TINY = Workload.model_validate(
    {
        "data": "synthetic",
        "target": "label",
        "synthetic": {"rows": 2_000, "features": 4},
        "params": {"rounds": 2},
    }
)
_OPENMP = "brew install libomp" if sys.platform == "darwin" else "apt install libgomp1"


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    text: str


def run_checks(suite: Suite, timeout: float) -> Iterator[Finding]:
    """A suite gives the engines and libraries. Its data is not read."""
    mask = Redactor(suite.table())
    for subject, check, remedy in _checks(suite, timeout):
        try:
            with transfer_timeout.time_limit(timeout):
                found = check()
            yield Finding(subject, True, mask(found))
        except Exception as error:
            cause = " ".join(mask(str(error)).split()).rstrip(".")
            yield Finding(subject, False, f"{cause}. {remedy}".strip())


def _checks(suite: Suite, timeout: float) -> Iterator[tuple[str, Callable[[], str], str]]:
    engines = {name: suite.settings(name) for name in suite.engine_names()}
    yield "versions", _versions, ""
    for each in suite.libraries:
        yield each, partial(_library, each), f"If OpenMP is missing: `{_OPENMP}`."
    yield "cache", _cache, ""
    for check in dict.fromkeys(c for settings in engines.values() for c in settings.spec.checks):
        if check.library in (None, *suite.libraries):
            yield check.subject, check.run, ""
    for name, settings in engines.items():
        if settings.staging:
            remedy = "Check the address, that the bucket exists, and the credentials."
            yield f"staging of {name}", partial(_staging, settings), remedy
    yield "MLflow", _tracking, "Start the server, or set MLFLOW_TRACKING_URI to another."
    tiny = {"workloads": {"doctor": TINY}, "workers": [max(suite.workers)], "timeout": timeout}
    for cell in plan.cells(small := suite.model_copy(update=tiny)):
        yield f"{cell.library} on {cell.engine}", partial(_job, small, cell), ""


def _versions() -> str:
    return ", ".join(f"{name} {version}" for name, version in system.versions().items())


def _library(name: str) -> str:
    return f"{library(name).VERSION} loads"


def _cache() -> str:
    with cache.writing():
        cache.root().mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=cache.root()).close()
    return str(cache.root())


def _staging(settings: Settings) -> str:
    staging = Staging(join(str(settings.staging), uuid.uuid4().hex))
    staging.put("doctor/note", b"note")
    found = [staging.get(name) for name in staging.names("doctor")]
    staging.clear()
    if found != [b"note"]:
        raise OSError(f"{settings.staging} does not list a file that was just written.")
    return f"{settings.staging} can be written, listed and read"


def _tracking() -> str:
    from boostbench.tracking.locate import NotFound
    from boostbench.tracking.store import address, connect

    try:
        with connect():
            return f"{address()} answers"
    except NotFound:
        return f"{address()} will be created by the first run"


def _job(suite: Suite, cell: Cell) -> str:
    with TemporaryDirectory() as folder:
        runner = CellRunner(
            cell, workload.prepare_workload(suite, cell.workload, None), suite, Path(folder)
        )
        try:
            runner.cold()
        finally:
            runner.close()
        if cell.status == "unsupported":
            return f"not run. {cell.reason}"
        if cell.cold is None:
            raise RuntimeError(f"{cell.reason} {_remedy(cell, Path(folder))}")
    hosts = sorted({rank.host for rank in cell.ranks})
    facts = [f"started in {cell.startup:.1f} s", f"trained in {cell.cold.total:.2f} s"]
    if cell.remote and hosts:
        facts.append(f"on {', '.join(hosts)}")
    return " ".join([f"{', '.join(facts)}.", *cell.caveats])


def _remedy(cell: Cell, folder: Path) -> str:
    advice = ""
    if cell.status == "timeout":
        advice = "If the engine is only slow to start, raise --timeout. "
    if not cell.log or not (log := folder / cell.log).exists():
        return advice
    kept = Path(f"boostbench-doctor-{log.name.removeprefix('doctor-')}")
    kept.write_bytes(log.read_bytes())
    return f"{advice}Its log is {kept}"
