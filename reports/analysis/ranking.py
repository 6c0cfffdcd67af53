"""Which cells may be compared with each other, and which of them wins."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import TypeVar

from boostbench.reports.analysis import ratios
from boostbench.reports.render import numbers
from boostbench.reports.results import FAST, STOCK, Cell, Results, WorkloadRecord

Item = TypeVar("Item")


@dataclass(frozen=True)
class Ranking:
    """Two or more cells that may be ranked, the one with the least mean time first."""

    cells: Sequence[Cell]

    @cached_property
    def margins(self) -> list[ratios.Ratio]:
        """The time of each of the others over that of the first."""
        return [ratios.ratio(cell, self.cells[0]) for cell in self.cells[1:]]

    @property
    def level(self) -> list[Cell]:
        """The first cell, and those that are not measurably slower."""
        others = zip(self.cells[1:], self.margins, strict=True)
        return [self.cells[0], *(cell for cell, margin in others if not margin.above_one)]

    @property
    def winner(self) -> Cell | None:
        return self.cells[0] if len(self.level) == 1 else None

    @property
    def has_spread(self) -> bool:
        return any(margin.interval for margin in self.margins)


@dataclass(frozen=True)
class ComparisonGroup:
    """The engines on one workload, library and worker count."""

    workload: WorkloadRecord
    cells: Sequence[Cell]
    reference: Cell | None
    plain: Cell | None
    """The `local` cell that an engine has to beat."""
    sample_mode: str

    @property
    def title(self) -> str:
        first = self.cells[0]
        return (
            f"{workload_title(first)} · {first.library} · {numbers.count(first.workers, 'worker')}"
        )

    @cached_property
    def ranked(self) -> list[Cell]:
        return sorted(filter(may_win, self.cells), key=lambda cell: ratios.warm(cell).mean)

    def contest(self, families: Sequence[str] | None = None) -> Ranking | None:
        cells = [cell for cell in self.ranked if families is None or cell.family in families]
        return Ranking(cells) if len(cells) > 1 else None

    @cached_property
    def gains(self) -> list[tuple[Cell, ratios.Ratio]]:
        """The time of the plain library over that of each Beam or Spark engine."""
        if self.plain is None:
            return []
        engines = [cell for cell in self.ranked if cell.family in FAST + STOCK]
        return [(cell, ratios.ratio(self.plain, cell)) for cell in engines]

    def against_reference(self, cell: Cell) -> ratios.Ratio | None:
        if self.reference is None or cell is self.reference:
            return None
        both = ratios.timed(cell) and ratios.timed(self.reference)
        return ratios.ratio(cell, self.reference) if both else None


def comparison_groups(results: Results) -> list[ComparisonGroup]:
    found = []
    for peers in grouped(results.cells, lambda cell: cell.key[:3]):
        for cells in grouped(peers, lambda cell: cell.workers):
            reference = next((c for c in cells if c.engine == results.reference), None)
            plain = _plain(results, cells, peers)
            workload = workload_of(results, cells[0])
            found.append(ComparisonGroup(workload, cells, reference, plain, sample_mode(results)))
    return found


def _plain(results: Results, cells: Sequence[Cell], peers: Sequence[Cell]) -> Cell | None:
    def best(among: Sequence[Cell]) -> Cell | None:
        plain = [cell for cell in among if cell.family == "local" and may_win(cell)]
        return min(plain, key=lambda cell: ratios.warm(cell).mean, default=None)

    # Nobody gives the library more threads than cores, so to beat that would show nothing.
    own = best(cells)
    return best(peers) if own and oversubscribed(results, own) else own


def sample_mode(results: Results) -> str:
    """What the repeated samples are: `run --cold` gives each a fresh process."""
    return "cold" if results.suite.get("cold") else "warm"


def may_win(cell: Cell) -> bool:
    return cell.status == "ok" and ratios.timed(cell) and verdict(cell) != "different"


def verdict(cell: Cell) -> str | None:
    return cell.parity.verdict if cell.parity else None


def oversubscribed(results: Results, cell: Cell) -> bool:
    """Whether the cell ran more threads than this machine has cores."""
    cores = results.hardware.cores if results.hardware else None
    return cores is not None and not cell.remote and cell.workers * cell.threads > cores


def scored(metrics: dict[str, float | None], name: str) -> float | None:
    found = metrics.get(name)
    return found if found is not None and isfinite(found) else None


def workload_of(results: Results, cell: Cell) -> WorkloadRecord:
    """The cell's workload. A record need hold no more than its cells."""
    try:
        return results.workload_of(cell)
    except StopIteration:
        auc = any("auc" in c.metrics for c in results.cells if c.workload == cell.workload)
        return WorkloadRecord(
            name=cell.workload,
            size=cell.size,
            task="binary" if auc else "regression",
            metric="auc" if auc else "rmse",
            higher_is_better=auc,
        )


def workload_title(cell: Cell) -> str:
    return cell.workload if cell.size is None else f"{cell.workload} · {cell.size:,} rows"


def cell_title(cell: Cell) -> str:
    workers = numbers.count(cell.workers, "worker")
    return f"{workload_title(cell)} · {cell.library} · {cell.engine} · {workers}"


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Gather the items with equal keys, in the order of their first appearance."""
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
