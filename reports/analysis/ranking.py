"""Which cells may be compared with each other, and which of them wins."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import TypeVar

from boostbench.reports.analysis import ratios
from boostbench.reports.render import numbers
from boostbench.reports.results import Cell, CellKey, Results, WorkloadRecord

Item = TypeVar("Item")


@dataclass(frozen=True)
class Ranking:
    """Two or more cells that may be ranked, the fastest first."""

    cells: Sequence[Cell]

    @cached_property
    def slowdowns(self) -> list[ratios.Ratio]:
        """The time of each of the others over that of the first."""
        return [ratios.ratio(cell, self.cells[0]) for cell in self.cells[1:]]

    @property
    def tied(self) -> list[Cell]:
        """The first cell, and those that are not measurably slower."""
        others = zip(self.cells[1:], self.slowdowns, strict=True)
        return [self.cells[0], *(cell for cell, ratio in others if not ratio.above_one)]

    @property
    def winner(self) -> Cell | None:
        return self.cells[0] if len(self.tied) == 1 else None

    @property
    def has_spread(self) -> bool:
        return any(ratio.interval for ratio in self.slowdowns)


@dataclass(frozen=True)
class ComparisonGroup:
    """The engines on one workload, library and worker count."""

    workload: WorkloadRecord
    cells: Sequence[Cell]
    reference: Cell | None
    plain: Cell | None
    """The cell of the plain library that an engine has to beat."""
    sample_mode: str

    @property
    def title(self) -> str:
        return group_title(self.cells[0].key)

    @cached_property
    def ranked(self) -> list[Cell]:
        """Fastest first, by the ratios themselves, so that the order cannot contradict them."""
        cells = sorted(filter(rankable, self.cells), key=ratios.seconds)
        return sorted(cells, key=lambda a: sum(ratios.ratio(a, b).value > 1 for b in cells))

    def ranking(self, role: str | None = None) -> Ranking | None:
        cells = [cell for cell in self.ranked if role in (None, cell.info.role)]
        return Ranking(cells) if len(cells) > 1 else None

    @cached_property
    def speedups(self) -> list[tuple[Cell, ratios.Ratio]]:
        """The time of the plain library over that of each other engine."""
        if self.plain is None:
            return []
        engines = [cell for cell in self.ranked if cell.info.role != "reference"]
        return [(cell, ratios.ratio(self.plain, cell)) for cell in engines]

    def against_reference(self, cell: Cell) -> ratios.Ratio | None:
        if self.reference is None or cell is self.reference:
            return None
        both = ratios.timed(cell) and ratios.timed(self.reference)
        return ratios.ratio(cell, self.reference) if both else None


def comparison_groups(results: Results) -> list[ComparisonGroup]:
    found = []
    for peers in grouped(results.cells, lambda cell: cell.peer_key):
        for cells in grouped(peers, lambda cell: cell.workers):
            reference = next((c for c in cells if c.engine == results.reference), None)
            # Nobody gives the library more threads than cores, so to beat that would show nothing.
            if (plain := _fastest_plain(cells)) and results.oversubscribed(plain):
                plain = _fastest_plain(peers)
            workload = results.workload_of(cells[0])
            found.append(ComparisonGroup(workload, cells, reference, plain, results.sample_mode))
    return found


def _fastest_plain(cells: Sequence[Cell]) -> Cell | None:
    plain = [cell for cell in cells if cell.info.role == "reference" and rankable(cell)]
    return min(plain, key=ratios.seconds, default=None)


def rankable(cell: Cell) -> bool:
    return cell.status == "ok" and ratios.timed(cell) and cell.verdict != "different"


def scored(metrics: dict[str, float | None], name: str) -> float | None:
    found = metrics.get(name)
    return found if found is not None and isfinite(found) else None


def workload_title(cell: Cell | CellKey) -> str:
    return cell.workload if cell.size is None else f"{cell.workload} · {cell.size:,} rows"


def group_title(key: CellKey) -> str:
    return f"{workload_title(key)} · {key.library} · {numbers.count(key.workers, 'worker')}"


def cell_title(cell: Cell) -> str:
    workers = numbers.count(cell.workers, "worker")
    return f"{workload_title(cell)} · {cell.library} · {cell.engine} · {workers}"


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Gather the items with equal keys, in the order of their first appearance."""
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
