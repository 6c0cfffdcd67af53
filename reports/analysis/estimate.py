"""A mean of log ratios with its error, and the pooling of variances that narrows it."""

from collections.abc import Sequence
from math import hypot, log2, sqrt
from statistics import fmean, median, variance
from typing import NamedTuple, Self

from scipy.special import fdtr, ndtri, stdtrit

from boostbench.reports.analysis import ratios

# Wider than for the mean, since a variance is made of the samples that lie far out.
CLIP = 3
# Cells differ in their noise, so the others count for no more than this many degrees of freedom.
MAX_BORROWED = 12
# A variance is not pooled if an F test at this level finds it larger than the others, nor if it is
# smaller and has enough degrees of freedom of its own.
POOLING_LEVEL, ENOUGH_FREEDOM = 0.05, 5
# Each doubling of the samples, from three, gives about this many more chances of a wrong verdict.
LOOKS_PER_DOUBLING = 1.5


class Variance(NamedTuple):
    """Of one observation."""

    value: float
    freedom: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        if len(values) < 2:
            return cls(0, 0)
        clipped = ratios.clip(values, CLIP)
        # Clipping narrows the scatter more than it steadies the mean. This is Huber's correction.
        kept = fmean(a == b for a, b in zip(clipped, values, strict=True))
        return cls(variance(clipped) / kept**2, len(values) - 1)

    @classmethod
    def pooled(cls, variances: Sequence["Variance"]) -> Self:
        freedom = sum(each.freedom for each in variances)
        total = sum(each.value * each.freedom for each in variances)
        return cls(total / freedom if freedom else 0, freedom)

    def with_floor(self) -> "Variance":
        return self._replace(value=max(self.value, Variance.pooled([self, QUIET]).value))

    def borrowing(self, others: "Variance") -> "Variance":
        """Pool this with the variance of other cells, if both can be the same."""
        others = others._replace(freedom=min(others.freedom, MAX_BORROWED))
        if others.freedom <= 0 or not others.value:
            return self
        rank = fdtr(self.freedom, others.freedom, self.value / others.value)
        smaller = rank < POOLING_LEVEL and self.freedom >= ENOUGH_FREEDOM
        if smaller or rank > 1 - POOLING_LEVEL:
            return self
        both = Variance.pooled([self, others])
        return both._replace(value=max(both.value, self.value))


# A few ratios can agree by chance. This is how they scatter on a quiet machine.
QUIET = Variance(0.03**2, 2)


def typical(variances: Sequence[Variance]) -> Variance:
    """Pool the variances, without those that are far above the rest."""
    middle = median(each.value for each in variances) if variances else 0
    return Variance.pooled([each for each in variances if each.value <= 9 * middle])


class Estimate(NamedTuple):
    shift: float
    """The logarithm of the ratio."""
    variance: Variance
    samples: float
    """The error's variance is `variance` over this."""
    process_error: float = 0
    """The standard error that more samples from the same processes cannot narrow."""
    looks: bool = False
    """Whether the sampling could have stopped after any sample, had the interval been narrow."""

    @classmethod
    def of_pairs(cls, logs: Sequence[float], variance: Variance, looks: bool) -> Self:
        return cls(fmean(ratios.clip(logs)), variance.with_floor(), len(logs), looks=looks)

    def sampling_margin(self, level: float) -> float:
        """Half the width of Student's interval, which misses with a chance of `level`."""
        if self.looks:
            level /= 1 + LOOKS_PER_DOUBLING * max(log2(self.samples / 3), 0)
        quantile = float(stdtrit(self.variance.freedom, 1 - level / 2))
        return quantile * sqrt(self.variance.value / self.samples)

    def process_margin(self, level: float) -> float:
        return float(ndtri(1 - level / 2)) * self.process_error

    def margin(self, level: float) -> float:
        return hypot(self.sampling_margin(level), self.process_margin(level))

    def after(self, more: int) -> "Estimate":
        """What to expect after more samples, with as many for each process as so far."""
        variance = self.variance._replace(freedom=self.variance.freedom + more)
        samples = self.samples + more
        error = self.process_error * sqrt(self.samples / samples)
        return self._replace(variance=variance, samples=samples, process_error=error)
