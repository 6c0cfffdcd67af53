"""Measures the cells of one workload in turns, so that the machine's drift hits all alike."""

import random
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack

import psutil

from boostbench.measure import resume
from boostbench.measure.cell_runner import CellRunner
from boostbench.measure.progress import Progress
from boostbench.reports.results import Results
from boostbench.suite.schema import Suite

# Engine processes that live at once. An idle one holds about 1 GB.
MOST_ALIVE = 12


class Scheduler:
    def __init__(self, suite: Suite, results: Results, progress: Progress) -> None:
        self._suite, self._results, self._progress = suite, results, progress

    def measure(self, trials: list[CellRunner]) -> None:
        """Finish the pending ones among a workload's trials, as many at a time as fit."""
        references = {
            (t.cell.library, t.cell.workers): t
            for t in trials
            if t.cell.engine == self._suite.reference
        }
        waiting = deque(trial for trial in trials if trial.cell.status == "pending")
        while waiting:
            with ExitStack() as stack:
                for trial in trials:
                    stack.callback(trial.close)
                batch: list[CellRunner] = []
                while waiting and self._has_room(batch, waiting[0]):
                    batch.append(trial := waiting.popleft())
                    self._begin(trial, references[trial.cell.library, trial.cell.workers])
                self._rounds(batch)
        for trial in trials:
            # On resuming, a reference may have finished only after the cells that it judges.
            if trial.cell.status == "ok" and trial.cell.parity is None:
                reference = references[trial.cell.library, trial.cell.workers]
                self._step(trial, "parity", trial.judge, reference)

    def _has_room(self, batch: list[CellRunner], coming: CellRunner) -> bool:
        # An idle cell keeps its executors, so a cluster holds one cell of an engine at a time.
        held = {trial.cell.engine for trial in batch}
        if coming.cell.engine in held and any(trial.cell.remote for trial in batch):
            return False
        engines = len(self._suite.engine_names())
        # A multiple of the engines, so that those which are compared stay together.
        if len(batch) >= max(1, MOST_ALIVE // engines) * engines:
            return False
        peaks = [t.cell.peak_memory or 0 for t in batch if not t.cell.remote]
        return psutil.virtual_memory().available > 2 * max(peaks, default=0)

    def _begin(self, trial: CellRunner, reference: CellRunner) -> None:
        if trial.cell.cold is None:
            self._step(trial, "cold", trial.take_cold)
        elif not self._suite.cold and len(trial.cell.samples) < self._suite.repeats:
            self._step(trial, "warm-up", trial.warm_up)
        if trial.cell.status == "pending" and trial.cell.parity is None:
            self._step(trial, "parity", trial.judge, reference)
        if self._suite.cold:
            trial.close()

    def _rounds(self, batch: list[CellRunner]) -> None:
        cells = self._results.cells
        number = 1 + max(cell.batch or 0 for cell in cells)
        for trial in batch:
            trial.cell.batch = number
        # After an interruption, new samples must not pass for the partners of old ones.
        round = max((s.round or 0 for trial in batch for s in trial.cell.samples), default=-1) + 1
        while pending := [trial for trial in batch if trial.cell.status == "pending"]:
            for trial in random.sample(pending, len(pending)):
                self._step(trial, "sample", self._sample, trial, round)
            round += 1

    def _sample(self, trial: CellRunner, round: int) -> None:
        if len(trial.cell.samples) < self._suite.repeats:
            if self._suite.cold:
                trial.start()
            elif not trial.alive:
                trial.warm_up()
            trial.take_warm(round)
        if len(trial.cell.samples) >= self._suite.repeats:
            trial.cell.status = "ok"
        if self._suite.cold:
            trial.close()

    def _step(
        self, trial: CellRunner, doing: str, step: Callable[..., None], *given: object
    ) -> None:
        with self._progress.step(trial.cell, doing), trial.guarded():
            step(*given)
        resume.save(self._results)
