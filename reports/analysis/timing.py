"""The ratios between the times of one run's cells, with intervals that hold for the whole run."""

from dataclasses import replace

from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.ratios import Ratio
from boostbench.reports.results import Cell, Results


class Timing:
    """Make one for a run, and ask it for every ratio between two of the run's cells."""

    def __init__(self, results: Results) -> None:
        self._results = results

    def warm(self, a: Cell, b: Cell) -> Ratio:
        """The time of a warm sample of `a` over that of `b`. Both must be `ratios.timed`."""
        return replace(ratios.ratio(a, b), precision=self._results.precision)

    def cold(self, a: Cell, b: Cell) -> Ratio | None:
        """The time of `a` from cold over that of `b`, if both were measured."""
        ours, theirs = ratios.from_cold(a), ratios.from_cold(b)
        return Ratio(ours / theirs, None, self._results.precision) if ours and theirs else None
