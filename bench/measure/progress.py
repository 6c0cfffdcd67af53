"""Shows which cell is running and how long is left: a bar on a terminal, plain lines elsewhere."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import rich.progress
from rich.console import Console

from boostbench.reports.analysis.ranking import cell_title
from boostbench.reports.results import Cell


class Progress:
    def __init__(self, cells: list[Cell], repeats: int, console: Console) -> None:
        self._cells, self._repeats, self._console = cells, repeats, console
        self._bar = rich.progress.Progress(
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
        self._task = self._bar.add_task("", total=self._total)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    @contextmanager
    def step(self, cell: Cell, doing: str) -> Iterator[None]:
        if doing == "sample":
            doing = f"sample {min(len(cell.samples) + 1, self._repeats)} of {self._repeats}"
        text = f"{cell_title(cell)}: {doing}"
        self._bar.update(self._task, completed=self._done(), description=text + self._left())
        began = time.monotonic()
        yield
        if cell.reason:
            self._say(f"{cell_title(cell)}: {cell.status}: {cell.reason}")
        elif not self._console.is_terminal and doing != "parity":
            seconds = time.monotonic() - began
            self._say(f"[{self._done()}/{self._total}] {text}, {seconds:.1f} s{self._left()}")

    def _say(self, line: str) -> None:
        self._console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def _done(self) -> int:
        pending = [cell for cell in self._cells if cell.status == "pending"]
        owed = sum(self._repeats - len(cell.samples) + (cell.cold is None) for cell in pending)
        return self._total - owed

    def _left(self) -> str:
        """Each cell's own pace where it is known, else that of its engine, else that of all."""
        seen = [cell for cell in self._cells if cell.cold]
        if not seen:
            return ""
        seconds = 0.0
        for cell in (cell for cell in self._cells if cell.status == "pending"):
            like = [cell] if cell.cold else [c for c in seen if c.engine == cell.engine] or seen
            pace = statistics.mean(s.total for c in like if c.cold for s in c.samples or [c.cold])
            seconds += pace * (self._repeats - len(cell.samples))
            if cell.cold is None:
                seconds += statistics.mean((c.startup or 0) + c.cold.total for c in like if c.cold)
        return f", about {int(seconds // 60)}:{int(seconds % 60):02} left"
