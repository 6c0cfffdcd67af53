"""Summaries of samples, and ratios of times with their intervals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, sqrt
from statistics import fmean, stdev, variance

from scipy.special import stdtrit

from boostbench.reports.results import Cell, CellKey

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Summary:
    mean: float
    sd: float | None
    """One sample has none."""
    n: int


@dataclass(frozen=True)
class Ratio:
    """One mean time over another."""

    value: float
    interval: tuple[float, float] | None = None
    """None where a side has one sample."""
    paired: bool = False

    @property
    def inverse(self) -> "Ratio":
        interval = self.interval and (1 / self.interval[1], 1 / self.interval[0])
        return Ratio(1 / self.value, interval, self.paired)

    @property
    def above_one(self) -> bool:
        return self.interval is not None and self.interval[0] > 1

    @property
    def below_one(self) -> bool:
        return self.interval is not None and self.interval[1] < 1


def summarise(values: Sequence[float]) -> Summary:
    return Summary(fmean(values), stdev(values) if len(values) > 1 else None, len(values))


def timed(cell: Cell) -> bool:
    """Whether the cell's warm times count. Those of one that failed later do not."""
    return cell.status in ("ok", "pending") and any(s.total > 0 for s in cell.samples)


def from_cold(cell: Cell) -> float | None:
    """Start-up and the first run: what a job that runs once takes."""
    return None if cell.cold is None or cell.startup is None else cell.startup + cell.cold.total


def cpu(cell: Cell) -> float | None:
    """The mean CPU seconds of a warm sample."""
    known = [sample.cpu for sample in cell.samples if sample.cpu is not None]
    return fmean(known) if known and timed(cell) else None


def hourly_prices(cells: Sequence[Cell]) -> dict[CellKey, float]:
    """The price of an hour of each of a run's cells, where it is known.

    One price for a whole engine cannot hold for several worker counts: more would look free.
    """
    counts = Counter(engine for engine, _ in {(cell.engine, cell.workers) for cell in cells})
    prices = {}
    for cell in cells:
        if cell.worker_price is not None:
            prices[cell.key] = cell.worker_price * cell.workers
        elif cell.price is not None and counts[cell.engine] == 1:
            prices[cell.key] = cell.price
    return prices


def cost(cell: Cell, hourly_price: float | None) -> float | None:
    seconds = from_cold(cell)
    return None if seconds is None or hourly_price is None else hourly_price * seconds / 3600


def warm(cell: Cell) -> Summary:
    """Summarise the total times of a cell that has warm samples."""
    return summarise([sample.total for sample in cell.samples])


def ratio(a: Cell, b: Cell) -> Ratio:
    """Return the warm time of `a` over that of `b`, round by round if they took turns."""
    ours, theirs = ({s.round: s.total for s in cell.samples} for cell in (a, b))
    rounds = [r for r in ours if r is not None and r in theirs]
    if a.batch is not None and a.batch == b.batch and len(rounds) > 1:
        return paired_ratio([ours[r] for r in rounds], [theirs[r] for r in rounds])
    return apart(a, b)


def apart(a: Cell, b: Cell) -> Ratio:
    """Return the warm time of `a` over that of `b`, for cells that did not take turns."""
    totals = ([sample.total for sample in cell.samples] for cell in (a, b))
    return unpaired_ratio(*totals, drift=_drift(a, b))


def paired_ratio(a: Sequence[float], b: Sequence[float]) -> Ratio:
    """The ratio of the means. Whatever slowed both samples of a pair cancels in the interval."""
    mean_a, mean_b = fmean(a), fmean(b)
    if len(a) < 2:
        return Ratio(mean_a / mean_b, paired=True)
    error = stdev(x / mean_a - y / mean_b for x, y in zip(a, b, strict=True)) / sqrt(len(a))
    return _around(mean_a / mean_b, margin(error, len(a) - 1), paired=True)


def unpaired_ratio(a: Sequence[float], b: Sequence[float], *, drift: float = 0.0) -> Ratio:
    """The ratio of the means, with Welch's interval, widened by `drift` on the log scale."""
    value = fmean(a) / fmean(b)
    if min(len(a), len(b)) < 2:
        return Ratio(value)
    u, v = (variance(side) / fmean(side) ** 2 / len(side) for side in (a, b))
    freedom = (u + v) ** 2 / (u**2 / (len(a) - 1) + v**2 / (len(b) - 1)) if u + v else 1
    return _around(value, margin(sqrt(u + v), freedom) + drift, paired=False)


def margin(error: float, freedom: float) -> float:
    """Half the width of Student's interval for a standard error."""
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * error


def _around(value: float, log_margin: float, paired: bool) -> Ratio:
    # Symmetric on the log scale, so that a over b and b over a give the same verdict.
    return Ratio(value, (value * exp(-log_margin), value * exp(log_margin)), paired)


def _drift(a: Cell, b: Cell) -> float:
    """How far the machine's own speed differed between two cells that did not take turns."""
    ours, theirs = ([s.probe for s in cell.samples if s.probe] for cell in (a, b))
    return abs(log(fmean(ours) / fmean(theirs))) if ours and theirs else 0.0
