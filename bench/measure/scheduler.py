"""Decides which cell runs next. Samples are interleaved, so that drift affects all cells alike."""

import random
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from boostbench.measure import resume
from boostbench.measure.cell_runner import CellRunner
from boostbench.measure.progress import Progress
from boostbench.process.timer import SampleTimer
from boostbench.reports.results import Cell, Results
from boostbench.suite.schema import Suite
from boostbench.suite.workload import PreparedWorkload

# Engine processes that live at once. An idle one holds about 1 GB.
MAX_PROCESSES = 12


class Scheduler:
    def __init__(self, suite: Suite, results: Results, progress: Progress) -> None:
        self._suite, self._results, self._progress = suite, results, progress

    def measure(self, runners: list[CellRunner]) -> None:
        """Finish the pending cells of one workload, as many at a time as fit in memory."""
        by_key = {runner.cell.key: runner for runner in runners}

        def check_parity(runner: CellRunner) -> None:
            if runner.cell.status in ("pending", "ok") and runner.cell.parity is None:
                reference = by_key[runner.cell.key._replace(engine=self._suite.reference)]
                with self._step(runner, "parity"):
                    runner.check_parity(reference)

        waiting = deque(runner for runner in runners if runner.pending)
        while waiting:
            with ExitStack() as stack:
                for runner in runners:
                    stack.callback(runner.close)
                batch: list[CellRunner] = []
                while waiting and self._has_room(batch, waiting[0]):
                    batch.append(runner := waiting.popleft())
                    self._begin(runner)
                    check_parity(runner)
                    if self._suite.cold:
                        runner.close()
                self._rounds(batch)
        # On resuming, a reference may finish only after the cells that are compared with it.
        for runner in runners:
            check_parity(runner)

    def _has_room(self, batch: list[CellRunner], candidate: CellRunner) -> bool:
        # An idle cell keeps its executors, so a cluster holds one cell of an engine at a time.
        running = {runner.cell.engine for runner in batch}
        if candidate.cell.engine in running and any(runner.cell.remote for runner in batch):
            return False
        engines = len(self._suite.engine_names())
        # A multiple of the engines, so that those which are compared stay together.
        if len(batch) >= max(1, MAX_PROCESSES // engines) * engines:
            return False
        peaks = [r.cell.peak_memory or 0 for r in batch if not r.cell.remote]
        return psutil.virtual_memory().available > 2 * max(peaks, default=0)

    def _begin(self, runner: CellRunner) -> None:
        if runner.cell.cold is None:
            with self._step(runner, "cold"):
                runner.cold()
        elif not self._suite.cold and len(runner.cell.samples) < self._suite.repeats:
            with self._step(runner, "warm-up"):
                runner.warm_up()

    def _rounds(self, batch: list[CellRunner]) -> None:
        number = 1 + max(cell.batch or 0 for cell in self._results.cells)
        for runner in batch:
            runner.join_batch(number)
        # After an interruption, new samples must not be paired with old ones.
        round = max((s.round or 0 for runner in batch for s in runner.cell.samples), default=-1) + 1
        while pending := [runner for runner in batch if runner.pending]:
            for runner in random.sample(pending, len(pending)):
                with self._step(runner, "sample"):
                    if len(runner.cell.samples) < self._suite.repeats:
                        runner.warm(round)
                    if len(runner.cell.samples) >= self._suite.repeats:
                        runner.finish()
                    if self._suite.cold:
                        runner.close()
            round += 1

    @contextmanager
    def _step(self, runner: CellRunner, name: str) -> Iterator[None]:
        with self._progress.step(runner.cell, name):
            yield
        resume.save(self._results)


class ParityScheduler:
    """Checks parity with one sample of each cell. Each engine keeps its process until `close`."""

    def __init__(self) -> None:
        self._timers: dict[str, SampleTimer] = {}

    def check(
        self, cells: list[Cell], work: PreparedWorkload, suite: Suite, folder: Path
    ) -> Iterator[Cell]:
        """Yield each cell once it has run. The first is the reference, and all have one library."""
        runners = [CellRunner(cell, work, suite, folder, timers=self._timers) for cell in cells]
        for runner in runners:
            runner.cold()
            runner.check_parity(runners[0])
            yield runner.cell

    def close(self) -> None:
        for timer in self._timers.values():
            timer.close()
