"""Begins a run's record, or takes up that of an interrupted one."""

import shlex
import shutil
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path

from boostbench import artifacts, folders, provenance
from boostbench.errors import InputError
from boostbench.redact import Mask
from boostbench.reports.results import Cell, Results
from boostbench.suite import Suite
from boostbench.work import Work


def begin(suite: Suite, works: list[Work], cells: list[Cell], folder: Path) -> Results:
    results = _describe(suite, works, cells)
    results.folder = folder
    for work, workload in zip(works, results.workloads, strict=True):
        workload.encoding = f"models/{artifacts.stem(work.name, work.size)}-encoding.json"
        shutil.copyfile(work.data.encoding, artifacts.place(folder, workload.encoding))
    return results


def take_up(suite: Suite, works: list[Work], cells: list[Cell], folder: Path) -> Results:
    """Keep every sample, and make the cells that failed or did not finish pending again."""
    earlier, now = Results.load(folder), _describe(suite, works, cells)
    # A longer timeout is a fair way to finish a run.
    keys = (earlier.suite.keys() | now.suite.keys()) - {"timeout"}
    changes = [
        f"the suite's `{k}`" for k in sorted(keys) if earlier.suite.get(k) != now.suite.get(k)
    ]
    before = {(w.name, w.size): w for w in earlier.workloads}
    for workload in now.workloads:
        then = before.get((workload.name, workload.size), workload)
        if then.fingerprint != workload.fingerprint:
            changes.append(f'the data of "{workload.name}"')
        if then.recipes != workload.recipes:
            changes.append(f'the parameters of "{workload.name}"')
    changes += [k for k, version in now.versions.items() if earlier.versions.get(k) != version]
    if earlier.hardware != now.hardware:
        changes.append("the machine")
    if changes:
        raise InputError(f"{folder} cannot be resumed, as this has changed: {', '.join(changes)}.")
    for cell in earlier.cells:
        if cell.status not in ("ok", "unsupported"):
            cell.status, cell.reason, earlier.finished = "pending", None, None
    return earlier


def save(results: Results) -> bool:
    """On a full disk, fall back on the reserve. Failing that, the last record stands."""
    assert results.folder is not None
    for _ in range(2):
        try:
            results.save()
            return True
        except OSError:
            folders.release_reserve(results.folder)
    return False


def _describe(suite: Suite, works: list[Work], cells: list[Cell]) -> Results:
    mask = Mask(suite.table())
    return Results(
        id=uuid.uuid4().hex,
        name=suite.name,
        started=datetime.now(UTC),
        command=mask(shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])),
        suite=mask.table(suite.table()),
        reference=suite.reference,
        versions=provenance.versions(),
        hardware=provenance.hardware(),
        git=provenance.git(suite.folder) or provenance.git(Path.cwd()),
        workloads=[work.record() for work in works],
        cells=cells,
    )
