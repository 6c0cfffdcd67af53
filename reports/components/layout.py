"""What the sections share: the cells in one order, their names, and which get figures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.ranking import (
    ComparisonGroup,
    comparison_groups,
    grouped,
    sample_mode,
    verdict,
    workload_of,
    workload_title,
)
from boostbench.reports.render import colours, numbers
from boostbench.reports.render.document import Block, Details, Paragraph, Table, Value
from boostbench.reports.render.figure import label
from boostbench.reports.results import Cell, Results, WorkloadRecord

# A figure takes a tenth of a second, and nobody reads hundreds. The tables hold every cell.
MOST_PANELS = 6
MOST_CELLS = 120
ALL_SIZES_CELLS = 60
# A longer table would push the next section out of sight.
UNFOLDED_ROWS = 30


@dataclass(frozen=True, eq=False)
class Panel:
    """The cells of one workload at one size: what one figure shows."""

    workload: WorkloadRecord
    cells: Sequence[Cell]

    @property
    def title(self) -> str:
        return workload_title(self.cells[0])

    @property
    def finished(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.status == "ok"]

    def name(self, cell: Cell) -> str:
        """Tell the cell from the others of this panel."""
        parts = [cell.library, label(cell.engine, 20)]
        if len({c.workers for c in self.cells}) > 1:
            parts.append(numbers.count(cell.workers, "worker"))
        return " · ".join(parts) + (" (different)" if verdict(cell) == "different" else "")


class Sheet:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.heat = sample_mode(results)
        self.lineups = comparison_groups(results)
        self.cells = [cell for lineup in self.lineups for cell in lineup.cells]
        self.finished = [cell for cell in self.cells if cell.status == "ok"]
        self.looks = colours.looks(cell.engine for cell in self.cells)
        self._lineups = {cell.key: lineup for lineup in self.lineups for cell in lineup.cells}
        groups = grouped(self.cells, lambda cell: cell.key[:2])
        self.panels = [Panel(workload_of(results, cells[0]), cells) for cells in groups]
        self._sized = any(cell.size is not None for cell in self.cells)
        self._counts = len({cell.workers for cell in self.cells}) > 1

    def lineup(self, cell: Cell) -> ComparisonGroup:
        return self._lineups[cell.key]

    @cached_property
    def drawn(self) -> list[Panel]:
        """The panels that get figures: each workload's largest size, and the rest if few."""
        panels = [panel for panel in self.panels if any(map(ratios.timed, panel.cells))]
        if len(panels) > MOST_PANELS or len(self.cells) > ALL_SIZES_CELLS:
            series = grouped(panels, lambda panel: panel.workload.name)
            panels = [max(sizes, key=lambda panel: panel.workload.size or 0) for sizes in series]
        room = MOST_CELLS // max((len(panel.cells) for panel in panels), default=1)
        return panels[: max(1, min(MOST_PANELS, room))]

    def undrawn(self) -> list[Block]:
        total = sum(any(map(ratios.timed, panel.cells)) for panel in self.panels)
        return left_out(len(self.drawn), total, "workloads and sizes")

    def where(self, cell: Cell) -> dict[str, str | Value]:
        """The columns that name a line-up, but for those that would be the same in every row."""
        columns: dict[str, str | Value] = {"workload": cell.workload}
        if self._sized:
            columns["rows"] = numbers.value(cell.size)
        columns["library"] = cell.library
        if self._counts:
            columns["workers"] = numbers.value(cell.workers)
        return columns

    def table(
        self, cells: Iterable[Cell], columns: Callable[[Cell], dict[str, str | Value]]
    ) -> list[Block]:
        """A row for each cell, after the columns that name it."""
        return table(
            self.where(cell)
            | {"engine": Value(cell.engine, colour=self.looks[cell.engine].colour)}
            | columns(cell)
            for cell in cells
        )


def table(records: Iterable[dict[str, str | Value]], folded: str = "") -> list[Block]:
    """Make a table without empty columns, folded if it is long."""
    rows = list(records)
    names = dict.fromkeys(name for row in rows for name in row)
    header = [name for name in names if any(_text(row.get(name, "")) for row in rows)]
    made = Table(header, [[row.get(name, "") for name in header] for row in rows])
    if len(rows) > UNFOLDED_ROWS:
        return [Details(folded or f"Table of {len(rows):,} rows", [made])]
    return [made] if rows else []


def left_out(limit: int, total: int, what: str) -> list[Block]:
    note = f"Figures are drawn for {limit} of the {total:,} {what}. The table holds them all."
    return [Paragraph(note, "muted")] if total > limit else []


def _text(entry: str | Value) -> str:
    return entry if isinstance(entry, str) else entry.text
