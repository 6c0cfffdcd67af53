"""Measures the two sides of each cell in turns, until its verdict is clear or time is up."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from boostbench.measure.cell_runner import CellRunner
from boostbench.reports.analysis.ranking import cell_title
from boostbench.reports.regression import judge, sequential
from boostbench.reports.render import numbers
from boostbench.reports.results import CellKey, Results
from boostbench.suite.schema import Suite


@dataclass(frozen=True)
class Side:
    name: str
    suite: Suite
    results: Results
    trials: dict[CellKey, CellRunner]


class Turns:
    def __init__(self, sides: Sequence[Side], say: Callable[[str], None]) -> None:
        self._sides, self._say = sides, say
        self._keys = list(dict.fromkeys(key for side in sides for key in side.trials))
        self._owners = {trial: side for side in sides for trial in side.trials.values()}

    def measure(self, budget: float) -> None:
        """Every cell has its first turn, whatever the budget: quality and parity need it."""
        deadline = time.monotonic() + budget
        # One turn of each cell, then the next, so that a cell's turns meet different moments.
        for key in self._keys:
            self._turn(self._trials(key), 0)
        # After all first turns, since the sides may have different references.
        _each(list(self._owners), self._judge)
        for turn in range(1, sequential.MAX_TURNS):
            for pair in map(self._trials, self._keys):
                if _comparable(pair) and not self._settled(pair) and time.monotonic() <= deadline:
                    self._turn(pair, turn)
        for trial in self._owners:
            if trial.cell.status == "pending" and trial.cell.cold:
                trial.cell.status = "ok"

    def _trials(self, key: CellKey) -> list[CellRunner]:
        """The base's and the new side's, or one if only one suite has the cell."""
        return [side.trials[key] for side in self._sides if key in side.trials]

    def _turn(self, trials: Sequence[CellRunner], turn: int) -> None:
        ordered = [trials[side] for side in sequential.order(turn) if side < len(trials)]
        with ExitStack() as stack:
            for trial in trials:
                stack.callback(trial.close)
            # Both start before either is measured: processes that share a library split its memory.
            _each(ordered, _start)
            _each(ordered, _first)
            for _ in range(sequential.PAIRS):
                if _comparable(trials):
                    _each(ordered, self._warm)
        self._say(f"{cell_title(trials[0].cell)}: {self._state(trials)}")
        for side in self._sides:
            side.results.save()

    def _warm(self, trial: CellRunner) -> None:
        if self._owners[trial].suite.cold:
            trial.start()
        trial.take_warm(len(trial.cell.samples))

    def _judge(self, trial: CellRunner) -> None:
        side = self._owners[trial]
        workload, size, library, _, workers = trial.cell.key
        trial.judge(side.trials[workload, size, library, side.suite.reference, workers])

    def _settled(self, pair: Sequence[CellRunner]) -> bool:
        return sequential.settled(*self._look(pair))

    def _look(self, pair: Sequence[CellRunner]) -> tuple[list[float], list[float], float, float]:
        base, new = ([sample.total for sample in trial.cell.samples] for trial in pair)
        threshold = judge.limits_of(pair[1].cell, *(side.results for side in self._sides)).time
        return base, new, threshold, judge.time_level(len(self._keys))

    def _state(self, trials: Sequence[CellRunner]) -> str:
        if broken := [trial for trial in trials if trial.cell.status != "pending"]:
            return " ".join(
                f"{self._owners[t].name} {t.cell.status}: {t.cell.reason}" for t in broken
            )
        if len(trials) == 1:
            return f"only in the {self._owners[trials[0]].name} suite"
        if not _comparable(trials):
            return "the sides have different data"
        ratio = numbers.times(sequential.time(*self._look(trials)).ratio or 1)
        done = ", done" if self._settled(trials) else ""
        return f"{ratio} after {len(trials[0].cell.samples)} pairs{done}"


def _comparable(trials: Sequence[CellRunner]) -> bool:
    """Whether the cell can get a verdict, and so is worth timing."""
    return (
        len(trials) == 2
        and all(trial.cell.status == "pending" for trial in trials)
        and trials[0].work.data.fingerprint == trials[1].work.data.fingerprint
    )


def _each(trials: Sequence[CellRunner], step: Callable[[CellRunner], None]) -> None:
    for trial in trials:
        if trial.cell.status == "pending":
            with trial.guarded():
                step(trial)


def _start(trial: CellRunner) -> None:
    startup = trial.start()
    trial.cell.startup = trial.cell.startup or startup


def _first(trial: CellRunner) -> None:
    if peak := trial.take_first():
        trial.cell.peaks.append(peak)
