"""What a run prints before its results: the data, the dry-run table and the progress bar."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import mean

import rich.progress
from rich.console import Console

from boostbench.reports.analysis.ranking import cell_title
from boostbench.reports.render.document import Block, Bullets, Paragraph, Table
from boostbench.reports.results import Cell
from boostbench.suite.workload import PreparedWorkload

SHOWN = 12


def data_summary(work: PreparedWorkload) -> list[Block]:
    data = work.data
    rows = ", ".join(f"{part.rows:,} {name}" for name, part in data.parts.items())
    task = f'{data.task}, target "{data.target}"'
    if data.kind.per_class:
        task += f", {len(data.classes)} classes"
    elif data.kind.classifies:
        task += f', positive class "{data.classes[1]}"'
    categorical = data.categorical_names
    features = f"{len(data.features):,} features, none categorical"
    if categorical:
        more = f" and {len(categorical) - SHOWN:,} more" if len(categorical) > SHOWN else ""
        features = f"{len(data.features):,} features; categorical: "
        features += ", ".join(categorical[:SHOWN]) + more
    facts = [f"rows: {rows}", features]
    if work.outline.many:
        facts.append(f"{len(work.outline.units()):,} models")
    return [Paragraph(f"{work.name}: {task}"), Bullets([*facts, *work.notes])]


def dry_run_table(cells: list[Cell], works: list[PreparedWorkload], repeats: int) -> list[Block]:
    models = {(work.name, work.size): len(work.outline.units()) for work in works}
    fits = repeats + 1
    rows = [[cell_title(cell), f"{models[cell.workload_key]:,}", f"{fits}"] for cell in cells]
    return [
        Table(["cell", "models", "samples"], rows),
        Paragraph(
            f"{len(cells):,} cells and {2 * fits * len(cells):,} jobs: a fit and a predict for "
            "each sample. A cell that is not identical to the reference adds refits of it, and "
            "a grid adds a fit to choose its winner. Nothing was started."
        ),
    ]


class Progress(rich.progress.Progress):
    """Shows the running cell and the time left: a bar on a terminal, plain lines elsewhere."""

    def __init__(self, cells: list[Cell], repeats: int, console: Console) -> None:
        self._cells, self._repeats = cells, repeats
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
        self._total = len(cells) * (repeats + 1)
        self._task = self.add_task("", total=self._total)

    @contextmanager
    def step(self, cell: Cell, name: str) -> Iterator[None]:
        if name == "sample":
            name = f"sample {min(len(cell.samples) + 1, self._repeats)} of {self._repeats}"
        text = f"{cell_title(cell)}: {name}"
        self.update(self._task, completed=self._done(), description=text + self._time_left())
        began = time.monotonic()
        yield
        if cell.reason:
            self._print(f"{cell_title(cell)}: {cell.status}: {cell.reason}")
        elif not self.console.is_terminal and name != "parity":
            text += f", {time.monotonic() - began:.1f} s"
            self._print(f"[{self._done()}/{self._total}] {text}{self._time_left()}")

    def _print(self, line: str) -> None:
        self.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def _done(self) -> int:
        pending = [cell for cell in self._cells if cell.status == "pending"]
        remaining = sum(self._repeats - len(cell.samples) + (cell.cold is None) for cell in pending)
        return self._total - remaining

    def _time_left(self) -> str:
        """Estimate from each cell's own samples, else from its engine's, else from all."""
        measured = [cell for cell in self._cells if cell.cold]
        if not measured:
            return ""
        seconds = 0.0
        for cell in (cell for cell in self._cells if cell.status == "pending"):
            same_engine = [c for c in measured if c.engine == cell.engine]
            similar = [cell] if cell.cold else same_engine or measured
            times = (s.total for c in similar if c.cold for s in c.samples or [c.cold])
            seconds += mean(times) * (self._repeats - len(cell.samples))
            if cell.cold is None:
                seconds += mean((c.startup or 0) + c.cold.total for c in similar if c.cold)
        return f", about {int(seconds // 60)}:{int(seconds % 60):02} left"
