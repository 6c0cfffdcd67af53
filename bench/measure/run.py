"""A run from end to end: prepare, measure, report, log."""

import os
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

import tomli_w
from rich.console import Console

from boostbench.base.redact import Redactor
from boostbench.engines.libraries import LIBRARIES
from boostbench.engines.libraries.common_params import COMMON
from boostbench.engines.worker import transfer_timeout
from boostbench.errors import InputError
from boostbench.measure import output_dir
from boostbench.measure.cell_runner import CellRunner
from boostbench.measure.progress import Progress, data_summary, dry_run_table
from boostbench.measure.resume import resume_record, save, start_record
from boostbench.measure.scheduler import Scheduler
from boostbench.reports.pages import terminal
from boostbench.reports.render.console import render
from boostbench.reports.render.document import Block, Document, Paragraph
from boostbench.reports.results import Cell, CellKey, Results
from boostbench.suite import plan
from boostbench.suite.schema import Suite
from boostbench.suite.workload import PreparedWorkload, prepare_workload

_DISK_FULL = "{} Make room, and run again with: --out {} --resume"
# The parameters that a user is likeliest to change in a suite that was written for them.
_LISTED_PARAMS = ("rounds", "learning_rate", "max_depth")


def run_suite(
    suite: Suite,
    out: Path | None = None,
    only: Collection[CellKey] | None = None,
    *,
    resume: bool = False,
    inferred: bool = False,
    quiet: bool = False,
) -> Results:
    """Measure a suite's cells, or `only` those and their references.

    An `inferred` suite has no file, so one is written to the output folder.
    """
    console, errors = Console(quiet=quiet), Console(stderr=True, quiet=quiet)
    cells = _selected(suite, only)
    works = _prepare(suite, cells, console)
    with output_dir.lock_output_dir(out, suite.name, resume, page="report") as folder:
        try:
            results = (resume_record if resume else start_record)(suite, works, cells, folder)
            results.save()
            if inferred and not resume:
                _write_suite(suite, works, folder)
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
        try:
            _measure(suite, works, results, console, errors)
        except KeyboardInterrupt:
            _print(errors, Paragraph(f"Stopped. To finish, add: --out {_short(folder)} --resume"))
            raise
        finally:
            saved = save(results)
        output_dir.release_reserve(folder)
        if not saved:
            _warn(_DISK_FULL.format(f"Cannot write the last samples to {folder}.", _short(folder)))
        _publish(results, folder, console)
    return results


def show_plan(suite: Suite) -> None:
    """Show what `run_suite` would run."""
    cells, console = plan.cells(suite), Console()
    _print(console, *dry_run_table(cells, _prepare(suite, cells, console), suite))


def exit_code(results: Results) -> int:
    ran = all(cell.status in ("ok", "unsupported") for cell in results.cells)
    return int(not ran or any(map(fails_parity, results.cells)))


def fails_parity(cell: Cell) -> bool:
    """A stock recipe may train a different model: that is reported, but does not fail the run."""
    return bool(cell.parity and cell.parity.verdict == "different" and cell.info.role != "stock")


def _selected(suite: Suite, only: Collection[CellKey] | None) -> list[Cell]:
    cells = plan.cells(suite)
    if only is None:
        return cells
    references = {key._replace(engine=suite.reference) for key in only}
    return [cell for cell in cells if cell.key in only or cell.key in references]


def _prepare(suite: Suite, cells: list[Cell], console: Console) -> list[PreparedWorkload]:
    works = []
    for name, size in dict.fromkeys(cell.workload_key for cell in cells):
        works.append(prepare_workload(suite, name, size))
        _print(console, *data_summary(works[-1]))
    return works


def _measure(
    suite: Suite, works: list[PreparedWorkload], results: Results, out: Console, errors: Console
) -> None:
    assert results.folder is not None
    by_key = {(work.name, work.size): work for work in works}
    runners = [CellRunner(c, by_key[c.workload_key], suite, results.folder) for c in results.cells]

    def answer(cell: Cell) -> None:
        with progress.hidden():
            _print(out, *terminal.workload_answer(results, cell.workload_key))

    with (
        transfer_timeout.time_limit(suite.timeout),
        Progress(results.cells, suite, errors) as progress,
    ):
        Scheduler(suite, results, runners, progress).measure(finished=answer)
    results.finished = results.finished or datetime.now(UTC)


def _publish(results: Results, folder: Path, console: Console) -> None:
    terminal.show(results, console)
    # matplotlib and MLflow are imported only now, so that training starts sooner.
    from boostbench.reports.pages.run import write
    from boostbench.reports.render.files import WriteError
    from boostbench.tracking import TrackingError
    from boostbench.tracking.log import log
    from boostbench.tracking.store import address

    try:
        write(results, folder)
    except (WriteError, OSError) as error:
        return _warn(_DISK_FULL.format(f"The report is not written. {error}", _short(folder)))
    except InputError as error:
        return _warn(f"{error}\nThe results are safe. To finish: --out {_short(folder)} --resume")
    _print(console, Paragraph(f"Report: {_short(folder / 'report.html')}"))
    try:
        log(results)
        _print(console, Paragraph(f"MLflow: run {results.mlflow_run_id} in {address()}"))
    except TrackingError as error:
        _warn(str(error))


def _write_suite(suite: Suite, works: list[PreparedWorkload], folder: Path) -> None:
    table = suite.table()
    for work in works:
        names, split = work.data.categorical_names, work.spec.split
        given = table["workloads"][work.name]
        given |= {"task": work.data.task, "categorical": names}
        given |= work.spec.model_dump(include={"drop"})
        given.setdefault("split", {"seed": split.seed, "test": split.test_share})
        # Beside a library's own parameters, an explicit default may change the model.
        if not given.keys() & {"params", *LIBRARIES}:
            given["params"] = {name: COMMON[name].default for name in _LISTED_PARAMS}
    # An existing file may be the user's own.
    if not (file := folder / "suite.toml").exists():
        file.write_text(tomli_w.dumps(Redactor(table).table(table)), encoding="utf-8")


def _print(console: Console, *blocks: Block) -> None:
    render(Document("", list(blocks)), console)


def _warn(message: str) -> None:
    _print(Console(stderr=True), *map(Paragraph, message.split("\n")))


def _short(path: Path) -> str:
    return min(str(path), os.path.relpath(path), key=len)
