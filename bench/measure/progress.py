"""What a run prints before its results: the data, the dry-run table and the progress bar."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean

import rich.progress
from rich.console import Console

from boostbench.measure.stopping import MIN_SAMPLES
from boostbench.reports.analysis.ranking import cell_title
from boostbench.reports.render import numbers
from boostbench.reports.render.document import Block, Bullets, Paragraph, Table
from boostbench.reports.results import Cell
from boostbench.suite.schema import Suite
from boostbench.suite.workload import PreparedWorkload

SHOWN = 12
# A log gets a line this often: enough to show that a CI job is alive.
LOG_SECONDS = 45


def data_summary(work: PreparedWorkload) -> list[Block]:
    data = work.data
    rows = ", ".join(f"{part.rows:,} {name}" for name, part in data.parts.items())
    if data.folds:
        rows = f"{data.parts['test'].rows:,}, in {data.folds} folds"
    task = f'{data.task}, target "{data.target}"'
    if data.kind.per_class:
        task += f", {len(data.classes)} classes"
    elif data.kind.classifies:
        task += f', positive class "{data.classes[1]}"'
    categorical = data.categorical_names
    features = f"{numbers.count(len(data.features), 'feature')}, none categorical"
    if categorical:
        more = f" and {len(categorical) - SHOWN:,} more" if len(categorical) > SHOWN else ""
        features = f"{numbers.count(len(data.features), 'feature')}; categorical: "
        features += ", ".join(categorical[:SHOWN]) + more
    facts = [f"rows: {rows}", features]
    if work.outline.many:
        facts.append(f"{len(work.outline.units()):,} models")
    return [Paragraph(f"{work.name}: {task}"), Bullets([*facts, *work.notes, *data.leaks])]


def dry_run_table(cells: list[Cell], works: list[PreparedWorkload], suite: Suite) -> list[Block]:
    models = {(work.name, work.size): len(work.outline.units()) for work in works}
    fits = (suite.repeats or MIN_SAMPLES) + 1
    rows = [[cell_title(cell), f"{models[cell.workload_key]:,}", f"{fits}"] for cell in cells]
    more = "Cells that are still warming up" + ("" if suite.repeats else " or undecided")
    return [
        Table(["cell", "models", "samples, at least"], rows),
        Paragraph(
            f"{len(cells):,} cells and {2 * fits * len(cells):,} jobs: a fit and a predict for "
            f"each sample. {more} take more, within {numbers.seconds(suite.budget)} for the run. "
            "A cell that is not identical to the reference adds refits of it, and "
            "a grid adds a fit to choose its winner. Nothing was started."
        ),
    ]


class Progress(rich.progress.Progress):
    """Shows the present step and the time left: one live line on a terminal, few lines in a log."""

    def __init__(self, cells: list[Cell], suite: Suite, console: Console) -> None:
        self._cells, self._suite = cells, suite
        super().__init__(
            rich.progress.BarColumn(20),
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            # Drawing shares the cores with what is being timed.
            refresh_per_second=1,
            disable=not console.is_terminal,
        )
        self._task = self.add_task("", total=1)
        self._began, self._logged = time.monotonic(), -math.inf
        self._reported = {cell.key for cell in cells if cell.reason}

    @contextmanager
    def step(self, text: str) -> Iterator[None]:
        spent = time.monotonic() - self._began
        left, word = self._required_seconds(), "about"
        if not self._suite.repeats and self._suite.budget - spent > left:
            left, word = self._suite.budget - spent, "at most"
        if left:
            text += f", {word} {int(left // 60)}:{int(left % 60):02} left"
        self.update(self._task, completed=spent / (spent + left) if left else 0, description=text)
        if not self.console.is_terminal and spent - self._logged >= LOG_SECONDS:
            self._logged = spent
            self._print(text)
        yield
        for cell in self._cells:
            if cell.reason and cell.key not in self._reported:
                self._reported.add(cell.key)
                self._print(f"{cell_title(cell)}: {cell.status}: {cell.reason}")

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Take the live line away while something else is printed."""
        self.stop()
        yield
        self.start()

    def _print(self, line: str) -> None:
        self.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def _required_seconds(self) -> float:
        """Estimate from each cell's own samples, else from its engine's, else from all."""
        measured = [cell for cell in self._cells if cell.cold]
        seconds, samples = 0.0, self._suite.repeats or MIN_SAMPLES
        for cell in (cell for cell in self._cells if measured and cell.status == "pending"):
            same_engine = [c for c in measured if c.engine == cell.engine]
            similar = [cell] if cell.cold else same_engine or measured
            times = (s.total for c in similar if c.cold for s in c.samples or [c.cold])
            seconds += fmean(times) * max(samples - len(cell.samples), 0)
            if cell.cold is None:
                seconds += fmean((c.startup or 0) + c.cold.total for c in similar if c.cold)
        return seconds
