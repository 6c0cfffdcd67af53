"""How much a score, or the gap between two, depends on which test rows were drawn."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean

from scipy.special import stdtrit

from boostbench.reports.analysis.ratios import CONFIDENCE


def jackknife_error(replicates: Sequence[float]) -> float:
    mean, count = fmean(replicates), len(replicates)
    return sqrt((count - 1) / count * sum((value - mean) ** 2 for value in replicates))


def margin(replicates: Sequence[float], intervals: int = 1) -> float | None:
    """Half the width of Student's interval, as one of that many that must all hold."""
    if len(replicates) < 2:
        return None
    level = (1 - CONFIDENCE) / intervals
    return float(stdtrit(len(replicates) - 1, 1 - level / 2)) * jackknife_error(replicates)
