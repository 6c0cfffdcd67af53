"""The gate for times that were measured at different moments.

Such samples differ by their own scatter, by the variation between processes, and by the
machine's drift. More samples narrow only the first, so the interval allows for each separately.
The interval is built around the medians, which those allowances were calibrated on. All sums are on
the logarithms of times.
"""

from collections.abc import Sequence
from math import hypot, log, pi, sqrt
from statistics import NormalDist, median, quantiles

from boostbench.reports.analysis import ratios
from boostbench.reports.gate.verdict import Change
from boostbench.reports.results import Cell

BETWEEN_PROCESS_SD = 0.05
"""The standard deviation allowed between two processes of the same code on a steady machine."""
UNKNOWN_DRIFT = log(1.4)
"""How far a shared machine's speed jumps. Assumed where nothing shows what it did."""
PROBE_GAIN = 2
"""Workers wait for the slowest of them, so a cell can suffer more than the probe does."""
STEADY = log(1.1)
"""The probe's time, and a cell's share of the cores, move less than this between quiet runs."""
CONTENTION_GAIN = 8
"""Threads that compete for a core can spin on each other. A busy neighbour that makes the probe 1.6
times slower can then make LightGBM 11 times slower."""
ASSUMED_SCATTER = 0.15
"""Assumed where each side has one sample, and so shows no scatter of its own."""
STARVED, MIN_STARVED_SECONDS = 0.75, 0.1
"""The plain library waits for nothing, so with less of a core than this, the machine was
overloaded. CPU time is counted in ticks, so a shorter sample cannot show that."""
MAX_DETECTABLE = 2
"""Where other work could hide that a time has tripled, to pass it would say nothing."""
OVERLOADED = "the machine was overloaded"
MIN_PEERS = 3
"""With fewer other cells than this, their median could be a regression and not the machine."""

Sides = tuple[Cell, Cell]


def times(cells: Sequence[Sides], thresholds: Sequence[float], level: float) -> list[Change]:
    """Judge each cell's warm time, with a chance of `level` of calling an unchanged one worse."""
    shifts = [log(_median(new) / _median(base)) for base, new in cells]
    scatters = [_scatter(sides) for sides in cells]
    jumps = [(_jump(new, base), _jump(base, new)) for base, new in cells]
    spans = [(shift - down, shift + up) for shift, (down, up) in zip(shifts, jumps, strict=True)]
    quantile = NormalDist().inv_cdf(1 - level)
    overloaded = {cell.workload_key for sides in cells for cell in sides if _starved(cell)}
    changes = []
    for index, (base, new) in enumerate(cells):
        # A few samples can agree by chance, so no cell counts as steadier than the typical one.
        scatter = max(scatters[index], median(scatters))
        error = scatter * sqrt(pi / 2 * (1 / len(base.samples) + 1 / len(new.samples)))
        down, up = (
            hypot(max(quantile * error, jump), quantile * BETWEEN_PROCESS_SD)
            for jump in jumps[index]
        )
        least, most = _drift((base, new), spans[:index] + spans[index + 1 :])
        seconds = ratios.seconds(base), ratios.seconds(new)
        estimate = log(seconds[1] / seconds[0])
        low, high = shifts[index] - most - down, shifts[index] - least + up
        logs = min(low, estimate), estimate, max(high, estimate)
        changes.append(change := Change.of_cost(seconds, logs, thresholds[index]))
        # Under load in both runs the probes agree, and yet spinning threads slow one fourfold.
        starved = new.workload_key in overloaded and not new.remote
        blind = contended((base, new)) and (change.detectable or 0) > MAX_DETECTABLE
        if starved or _load_varied((base, new)) or (blind and change.verdict == "unchanged"):
            changes[-1] = change.model_copy(
                update={"verdict": "unjudged", "detectable": None, "note": OVERLOADED}
            )
    return changes


def _starved(cell: Cell) -> bool:
    long = [s for s in cell.samples if s.cpu is not None and s.total > MIN_STARVED_SECONDS]
    if cell.info.role != "reference" or 2 * len(long) <= len(cell.samples):
        return False
    return median((sample.cpu or 0) / sample.total for sample in long) < STARVED


def _median(cell: Cell) -> float:
    return median(sample.total for sample in cell.samples)


def probe_shift(sides: Sides) -> float | None:
    """How much slower the probe ran beside the new samples, if it says anything about the cell."""
    base, new = ([s.probe for s in cell.samples if s.probe and s.probe > 0] for cell in sides)
    if not base or not new or any(cell.remote for cell in sides):
        return None
    return log(median(new) / median(base))


def contended(sides: Sides) -> bool:
    """Whether both the probe and the cell's share of the cores say that other work interfered."""
    return abs(probe_shift(sides) or 0) > STEADY and _share_changed(sides)


def _load_varied(sides: Sides) -> bool:
    """As `contended`, for other work that comes and goes, so that the probes' medians agree."""
    probes = [s.probe for cell in sides for s in cell.samples if s.probe and s.probe > 0]
    if probe_shift(sides) is None or contended(sides) or not _share_changed(sides):
        return False
    lower, _, upper = quantiles(probes, method="inclusive")
    return log(upper / lower) > 2 * STEADY


def _share_changed(sides: Sides) -> bool:
    base, new = ([s.cpu / s.total for s in cell.samples if s.cpu and s.cpu > 0] for cell in sides)
    return bool(base and new) and abs(log(median(new) / median(base))) > STEADY


def _drift(sides: Sides, others: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The least and the most of a cell's shift that the machine may have caused.

    The range always holds zero. Drift can thus explain a slowdown, but never creates one from equal
    times, as dividing by a probe that happened to be quick would.
    """
    if (probed := probe_shift(sides)) is not None:
        # Either way: with more neighbours, the same cell has run faster than with one.
        contention = CONTENTION_GAIN * (abs(probed) - STEADY) if contended(sides) else 0
        return min(0, PROBE_GAIN * probed) - contention, max(0, PROBE_GAIN * probed) + contention
    if len(others) < MIN_PEERS:
        return -UNKNOWN_DRIFT, UNKNOWN_DRIFT
    least, most = (median(ends) for ends in zip(*others, strict=True))
    return max(-UNKNOWN_DRIFT, min(0, least)), min(UNKNOWN_DRIFT, max(0, most))


def _scatter(sides: Sides) -> float:
    """The samples' standard deviation, taken so that one stray sample cannot hide a change."""
    deviations = []
    for cell in sides:
        middle = _median(cell)
        distances = sorted(abs(log(sample.total / middle)) for sample in cell.samples)
        # The nearest sample is the median or next to it, and says nothing of the spread.
        deviations += distances[1:]
    return median(deviations) / ratios.MAD_PER_SD if deviations else ASSUMED_SCATTER


def _jump(slow: Cell, fast: Cell) -> float:
    """How much nearer each other the two sides' quartiles lie than their medians.

    If the machine's speed jumps during a run, the median lands on one level or the other
    depending on a single sample, while the scatter about it stays small.
    """
    above, below = (sorted(sample.total for sample in cell.samples) for cell in (slow, fast))
    lower, upper = above[(len(above) - 1) // 4], below[-1 - (len(below) - 1) // 4]
    return log(_median(slow) / lower * upper / _median(fast))
