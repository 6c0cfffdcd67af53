"""Starts a run's results.json, or resumes that of an interrupted run."""

import hashlib
import json
import re
import shutil
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from boostbench.base import system
from boostbench.base.redact import MASK, Redactor, command_line
from boostbench.errors import InputError
from boostbench.measure import artifacts, cell_runner, output_dir, provenance
from boostbench.reports.results import Cell, Results
from boostbench.suite.schema import Suite
from boostbench.suite.workload import PreparedWorkload

# Digests of the suite's redacted values. They stay out of results.json, which users share.
DIGESTS = ".resume.json"


def start_record(
    suite: Suite, works: list[PreparedWorkload], cells: list[Cell], folder: Path
) -> Results:
    output_dir.check_unused(folder)
    results = _describe(suite, works, cells)
    results.folder = folder
    _save_digests(suite, results, folder)
    for work, workload in zip(works, results.workloads, strict=True):
        workload.encoding = f"models/{artifacts.stem(work.name, work.size)}-encoding.json"
        shutil.copyfile(work.data.encoding, artifacts.new_file(folder, workload.encoding))
    return results


def resume_record(
    suite: Suite, works: list[PreparedWorkload], cells: list[Cell], folder: Path
) -> Results:
    """Keep every sample, and make the cells that failed or did not finish pending again."""
    earlier, now = Results.load(folder), _describe(suite, works, cells)
    # These may change, since they do not affect the samples that have been taken.
    keys = (earlier.suite.keys() | now.suite.keys()) - {"timeout", "budget", "precision"}
    if "precision" not in earlier.suite and suite.repeats is None:
        # The first release recorded its default of 3 as if the suite had asked for it.
        keys.discard("repeats")
    table, digests = suite.table(), _load_digests(folder)
    changed = {key for key in keys if not _matches(earlier.suite.get(key), table.get(key))}
    changed |= {k for k, digest in digests.items() if _digest(table.get(k), earlier) != digest}
    changes = [f"the suite's `{key}`" for key in sorted(changed)]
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
    # The record may come from a release that redacted less.
    earlier.suite, earlier.command = now.suite, Redactor(table)(earlier.command)
    if not digests:
        _save_digests(suite, earlier, folder)
    for cell in earlier.cells:
        if cell.status not in ("ok", "unsupported"):
            cell_runner.retry(cell)
            earlier.finished = None
    return earlier


def save(results: Results) -> bool:
    """On a full disk, free the reserved space and retry. If that fails, the old file is kept."""
    assert results.folder is not None
    for _ in range(2):
        try:
            results.save()
            return True
        except OSError:
            output_dir.release_reserve(results.folder)
    return False


def _matches(recorded: Any, given: Any) -> bool:
    """Whether `recorded` could be `given` after redaction. A mask matches anything."""
    if recorded == MASK:
        return given is not None
    if isinstance(recorded, dict) and isinstance(given, dict):
        return recorded.keys() == given.keys() and all(
            _matches(recorded[k], given[k]) for k in given
        )
    if isinstance(recorded, list) and isinstance(given, list):
        return len(recorded) == len(given) and all(map(_matches, recorded, given))
    if isinstance(recorded, str) and isinstance(given, str):
        return bool(re.fullmatch(".*".join(map(re.escape, recorded.split(MASK))), given, re.DOTALL))
    return recorded == given


def _digest(value: Any, results: Results) -> str:
    """Salted, slow and 64 MB a try, so that guessing a password from it is expensive."""
    text = json.dumps(value, sort_keys=True).encode()
    salt = results.id.encode()
    return hashlib.scrypt(text, salt=salt, n=2**16, r=8, p=1, maxmem=2**27, dklen=4).hex()


def _save_digests(suite: Suite, results: Results, folder: Path) -> None:
    hidden = {key: value for key, value in suite.table().items() if value != results.suite[key]}
    (file := folder / DIGESTS).unlink(missing_ok=True)
    if hidden:
        file.touch(0o600)
        file.write_text(json.dumps({key: _digest(value, results) for key, value in hidden.items()}))


def _load_digests(folder: Path) -> dict[str, str]:
    try:
        return json.loads((folder / DIGESTS).read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        raise InputError(f"{folder / DIGESTS} is damaged. Delete it to resume.") from None


def _describe(suite: Suite, works: list[PreparedWorkload], cells: list[Cell]) -> Results:
    mask = Redactor(suite.table())
    return Results(
        id=uuid.uuid4().hex,
        name=suite.name,
        started=datetime.now(UTC),
        command=command_line(sys.argv),
        suite=mask.table(suite.table()),
        reference=suite.reference,
        versions=system.versions(),
        hardware=provenance.hardware(),
        git=provenance.git(suite.folder) or provenance.git(Path.cwd()),
        workloads=[work.record() for work in works],
        cells=cells,
    )
