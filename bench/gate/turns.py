"""Measures the two sides of each cell in turns, until its verdict is clear or time is up."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from boostbench.reports import words
from boostbench.reports.gate import judge, paired
from boostbench.reports.lineup import cell_title
from boostbench.reports.results import Results
from boostbench.suite import Suite
from boostbench.trial import Trial

Pair = tuple[Trial, Trial]


class Turns:
    def __init__(
        self,
        suite: Suite,
        runs: Sequence[Results],
        pairs: Sequence[Pair],
        say: Callable[[str], None],
    ) -> None:
        self._suite, self._runs, self._say = suite, runs, say
        self._pairs = {pair[0].cell.key: pair for pair in pairs}

    def measure(self, budget: float) -> None:
        """Every cell has its first turn, whatever the budget: quality and parity need it."""
        deadline = time.monotonic() + budget
        # One turn of each cell, then the next, so that a cell's turns meet different moments.
        for turn in range(paired.MAX_TURNS):
            for pair in self._pairs.values():
                if _sound(pair) and not self._settled(pair):
                    if turn and time.monotonic() > deadline:
                        break
                    self._turn(pair, turn)
                    self._say(f"{cell_title(pair[0].cell)}: {self._state(pair)}")
                    for results in self._runs:
                        results.save()
        for trial in (trial for pair in self._pairs.values() for trial in pair):
            if trial.cell.status == "pending" and trial.cell.cold:
                trial.cell.status = "ok"

    def _turn(self, pair: Pair, turn: int) -> None:
        ordered = [pair[side] for side in paired.order(turn)]
        with ExitStack() as stack:
            for trial in pair:
                stack.callback(trial.close)
            # Both start before either is measured: processes that share a library split its memory.
            _each(ordered, _start)
            _each(ordered, _first)
            for _ in range(paired.PAIRS):
                if _sound(pair):
                    _each(ordered, self._warm)
        if turn == 0:
            _each(pair, lambda trial: self._judge(trial, pair.index(trial)))

    def _warm(self, trial: Trial) -> None:
        if self._suite.cold:
            trial.start()
        trial.take_warm(len(trial.cell.samples))

    def _judge(self, trial: Trial, side: int) -> None:
        workload, size, library, _, workers = trial.cell.key
        trial.judge(self._pairs[workload, size, library, self._suite.reference, workers][side])

    def _settled(self, pair: Pair) -> bool:
        return paired.settled(*self._look(pair))

    def _look(self, pair: Pair) -> tuple[list[float], list[float], float, float]:
        base, new = ([sample.total for sample in trial.cell.samples] for trial in pair)
        threshold = judge.limits_of(pair[1].cell, *self._runs).time
        return base, new, threshold, judge.time_level(len(self._pairs))

    def _state(self, pair: Pair) -> str:
        if not _sound(pair):
            sides = zip(("base", "new"), (trial.cell for trial in pair), strict=True)
            return " ".join(f"{side} {c.status}: {c.reason}" for side, c in sides if c.reason)
        ratio = words.times(paired.time(*self._look(pair)).ratio or 1)
        done = ", done" if self._settled(pair) else ""
        return f"{ratio} after {len(pair[0].cell.samples)} pairs{done}"


def _sound(pair: Pair) -> bool:
    return all(trial.cell.status == "pending" for trial in pair)


def _each(trials: Sequence[Trial], step: Callable[[Trial], None]) -> None:
    for trial in trials:
        if trial.cell.status == "pending":
            with trial.guarded():
                step(trial)


def _start(trial: Trial) -> None:
    startup = trial.start()
    trial.cell.startup = trial.cell.startup or startup


def _first(trial: Trial) -> None:
    if peak := trial.take_first():
        trial.cell.peaks.append(peak)
