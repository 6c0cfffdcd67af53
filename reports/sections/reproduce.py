"""What is needed to run it again."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import tomli_w

from boostbench.reports.analysis.grouping import grouped
from boostbench.reports.components.run_cells import RunCells, WorkloadCells
from boostbench.reports.render import numbers
from boostbench.reports.render.document import (
    Block,
    Bullets,
    Code,
    Details,
    Heading,
    Paragraph,
    Table,
)
from boostbench.reports.results import BEST_POINT, Cell, Results, RowCounts


def section(run: RunCells) -> list[Block]:
    results = run.results
    blocks: list[Block] = [Code(results.command)] if results.command else []
    if facts := list(_facts(results)):
        blocks.append(Bullets(facts))
    if results.suite:
        suite = Code(tomli_w.dumps(_without_nulls(results.suite)))
        blocks.append(Details("The suite, with the options applied", [suite]))
    if results.versions:
        versions = Table(["package", "version"], sorted(results.versions.items()))
        blocks.append(Details("Versions", [versions]))
    if setups := _setups(run):
        blocks.append(Details("How each engine was set up", setups))
    for workloads in grouped(run.workloads, lambda workload: workload.record.name):
        data = [block for workload in workloads for block in _data(workload)]
        cells = [cell for workload in workloads for cell in workload.cells if cell.params]
        parameters = [_parameters(same) for same in grouped(cells, _received)]
        summary = f"{workloads[0].record.name}: the data, and what each library received"
        blocks.append(Details(summary, [*data, *parameters]))
    return [Heading("How to repeat it"), *blocks]


def _facts(results: Results) -> Iterator[str]:
    if hardware := results.hardware:
        cores = numbers.count(hardware.cores, "core")
        yield f"Hardware: {hardware.cpu}, {cores}, {numbers.memory(hardware.memory)}"
        yield f"System: {hardware.system}"
    if git := results.git:
        branch = f" on {git.branch}" if git.branch else ""
        yield f"Commit: {git.commit}{branch}{', with uncommitted changes' if git.dirty else ''}"
    if results.started and results.finished:
        yield f"Duration: {numbers.seconds((results.finished - results.started).total_seconds())}"
    if results.mlflow_run_id:
        yield f"MLflow run: {results.mlflow_run_id}"


def _setups(run: RunCells) -> list[Block]:
    rows = [
        (cell.engine, cell.library, str(cell.workers), name, setting)
        for cell in run.cells
        for name, setting in cell.setup.items()
        if name != BEST_POINT
    ]
    header = ["engine", "library", "workers", "setting", "value"]
    return [Table(header, list(dict.fromkeys(rows)))] if rows else []


def _data(workload: WorkloadCells) -> list[Block]:
    record = workload.record
    rows = next((cell.rows for cell in workload.cells if cell.rows), None)
    found = {
        "task": record.task,
        "target": record.target,
        "positive class": record.classes[1] if len(record.classes) == 2 else "",
        "classes": numbers.listing(record.classes, 50),
        "rows": _rows(rows, record.folds) if rows else "",
        "features": numbers.listing(record.features, 200),
        "categorical": numbers.listing(record.categorical, 200),
        "fingerprint": record.fingerprint,
    }
    known = [[name, text] for name, text in found.items() if text]
    return [Table(["item", "value"], known, workload.title), *map(Paragraph, record.notes)]


def _rows(rows: RowCounts, folds: int | None) -> str:
    if folds:
        # The other counts are sums over the folds.
        return f"{rows.test:,}, in {folds} folds"
    valid = f", {rows.valid:,} to validate" if rows.valid else ""
    return f"{rows.train:,} to train{valid}, {rows.test:,} to test"


def _received(cell: Cell) -> tuple[str, str]:
    return cell.library, json.dumps(cell.params, sort_keys=True, default=str)


def _parameters(cells: Sequence[Cell]) -> Table:
    """The parameters of cells that all received the same."""
    engines = numbers.listing(cell.engine for cell in cells)
    workers = numbers.listing(str(cell.workers) for cell in cells)
    sizes = numbers.listing(f"{cell.size:,}" for cell in cells if cell.size)
    caption = f"{cells[0].library} on {engines}; workers: {workers}"
    if sizes:
        caption += f"; rows: {sizes}"
    rows = [
        [name, v if isinstance(v, str) else json.dumps(v, ensure_ascii=False, default=str)]
        for name, v in cells[0].params.items()
    ]
    return Table(["parameter", "value"], rows, caption)


def _without_nulls(setting: Any) -> Any:
    """TOML has no null: a setting that is not set is left out."""
    if isinstance(setting, dict):
        return {name: _without_nulls(v) for name, v in setting.items() if v is not None}
    if isinstance(setting, list):
        return [_without_nulls(v) for v in setting if v is not None]
    return setting
