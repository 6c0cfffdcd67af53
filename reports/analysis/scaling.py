"""How time grows with rows, and from which size an engine beats the plain library."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.grouping import grouped
from boostbench.reports.analysis.ranking import ComparisonGroup
from boostbench.reports.results import Cell


@dataclass(frozen=True)
class Line:
    """Seconds as `fixed + per_row × rows`."""

    fixed: float
    per_row: float

    def at(self, rows: float) -> float:
        return self.fixed + self.per_row * rows


@dataclass(frozen=True)
class Growth:
    """One engine at two or more sizes, the smallest first."""

    cells: Sequence[Cell]
    line: Line
    judged: Sequence[int]
    """The sizes at which it could be compared with the plain library."""
    wins_from: int | None
    """The size from which it was faster at every size judged."""
    crossing: float | None
    """Where the two fitted lines cross, if that is between a measured size and `wins_from`."""

    @property
    def misfit(self) -> float:
        """The largest share by which the line misses a measured time."""
        return max(abs(self.line.at(rows(c)) / ratios.seconds(c) - 1) for c in self.cells)


def rows(cell: Cell) -> int:
    """The rows that were used, which are fewer than the size asked for if the data ends sooner."""
    if cell.rows is None:
        return cell.size or 0
    # Only folds have a spread, and there each row is a test row once.
    return cell.rows.test if cell.spread else cell.rows.train + cell.rows.valid + cell.rows.test


def fit(sizes: Sequence[float], times: Sequence[float]) -> Line:
    """Fit by relative error, as timing noise is, with neither part below zero."""
    x, y = np.asarray(sizes, float), np.asarray(times, float)
    per_row, fixed = np.polyfit(x, y, 1, w=1 / y)
    if fixed < 0:
        return Line(0.0, float((x / y).sum() / ((x / y) ** 2).sum()))
    if per_row < 0:
        return Line(float((1 / y).sum() / (1 / y**2).sum()), 0.0)
    return Line(float(fixed), float(per_row))


def growths(groups: Sequence[ComparisonGroup]) -> list[Growth]:
    entries = [(cell, group) for group in groups for cell in group.ranked if rows(cell)]
    found = []
    for series in grouped(entries, lambda entry: entry[0].key._replace(size=None)):
        if len({rows(cell) for cell, _ in series}) > 1:
            found.append(_growth(sorted(series, key=lambda entry: rows(entry[0]))))
    return found


def _growth(series: Sequence[tuple[Cell, ComparisonGroup]]) -> Growth:
    cells = [cell for cell, _ in series]
    line = _line(cells)
    compared = [
        (group.plain, rows(cell), gain)
        for cell, group in series
        for other, gain in group.speedups
        if other is cell and group.plain and gain.interval
    ]
    judged = [size for _, size, _ in compared]
    wins = takewhile(lambda each: each[2].verdict == "slower", reversed(compared))
    won = [size for _, size, _ in wins]
    crossing = None
    if won and judged[0] < won[-1]:
        plain = _line([plain for plain, *_ in compared])
        if plain.per_row > line.per_row:
            at = (line.fixed - plain.fixed) / (plain.per_row - line.per_row)
            crossing = at if judged[0] <= at <= won[-1] else None
    return Growth(cells, line, judged, won[-1] if won else None, crossing)


def _line(cells: Sequence[Cell]) -> Line:
    return fit([rows(cell) for cell in cells], [ratios.seconds(cell) for cell in cells])
