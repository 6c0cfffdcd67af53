"""Whether a cell is still speeding up, as a JVM does while it compiles."""

from collections.abc import Sequence
from math import log, sqrt
from statistics import fmean, median, stdev

from boostbench.reports.analysis.grouping import grouped
from boostbench.reports.results import Cell, Sample

# A few samples can agree by chance, so they are taken to scatter at least this much.
MIN_SCATTER = 0.02
# The drop that counts, in standard errors.
THRESHOLD = 2.5


def slow_samples(cell: Cell, peers: Sequence[Cell], drop: float) -> list[Sample]:
    """The first samples of the latest process, as far as they are slower than the later ones.

    `drop` is the least share that counts.
    """
    samples, series = latest_samples(cell), _series(cell, peers)
    for count in range(min(len(samples) // 2, len(samples) - 2), 0, -1):
        if all(_slower(logs[:count], logs[count:], drop) for logs in series):
            return samples[:count]
    return []


def speeding_up(cell: Cell, peers: Sequence[Cell], drop: float) -> bool:
    """Whether there are slow samples, or the latest is the fastest and well below the first."""
    falling = all(
        len(logs) > 2 and logs[-1] == min(logs) and logs[0] - logs[-1] > drop
        for logs in _series(cell, peers)
    )
    return falling or bool(slow_samples(cell, peers, drop))


def latest_samples(cell: Cell) -> list[Sample]:
    """Those of the cell's latest process."""
    return grouped(cell.samples, lambda sample: sample.process)[-1] if cell.samples else []


def _slower(earlier: Sequence[float], later: Sequence[float], drop: float) -> bool:
    error = max(stdev(later), MIN_SCATTER) * sqrt(1 / len(earlier) + 1 / len(later))
    return median(earlier) - fmean(later) > max(THRESHOLD * error, drop)


def _series(cell: Cell, peers: Sequence[Cell]) -> list[list[float]]:
    """The logs of the latest process's times, and the same without the drift that peers show.

    A trend has to be in both: the machine may be speeding up, or the peers slowing down.
    """
    samples = latest_samples(cell)
    own, drifts = [log(sample.total) for sample in samples], []
    for peer in peers:
        theirs = {sample.round: log(sample.total) for sample in peer.samples}
        if samples and peer is not cell and all(sample.round in theirs for sample in samples):
            logs = [theirs[sample.round] for sample in samples]
            drifts.append([value - fmean(logs) for value in logs])
    if not drifts:
        return [own]
    return [own, [value - median(drift) for value, *drift in zip(own, *drifts, strict=True)]]
