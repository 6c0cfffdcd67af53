"""Runs one cell, and writes its record and its files."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from boostbench.base.redact import Redactor
from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.driver.upload import upload_dataset
from boostbench.engines.job import Job, TrainParams
from boostbench.engines.worker.staging import Staging, join
from boostbench.measure import artifacts
from boostbench.measure.artifacts import STAGING
from boostbench.measure.machine_speed import probe
from boostbench.measure.record import Recorder, digest, recorded_params
from boostbench.measure.refits import ParityReference, RefitError
from boostbench.process.client import CellError, Environment
from boostbench.process.timer import SampleTimer, TimedSample
from boostbench.reports.results import Cell
from boostbench.scoring import scorer as scoring
from boostbench.scoring.scorer import Scorer
from boostbench.suite.schema import Suite
from boostbench.suite.workload import PreparedWorkload

# A reason is cut after redaction, since half a secret would not be recognised.
LONGEST_REASON = 800
UNSTEADY = "Its predictions change from one sample to the next; the first are scored."


class CellRunner:
    """Fills in a `Cell`. A step that fails sets its status and reason, and ends its process."""

    def __init__(
        self,
        cell: Cell,
        work: PreparedWorkload,
        suite: Suite,
        folder: Path,
        environment: Environment | None = None,
        timers: dict[str, SampleTimer] | None = None,
    ) -> None:
        """Runners that are given the same `timers` share one process for each engine."""
        self.cell, self.work, self.folder = cell, work, folder
        self._settings, self._always_cold = suite.settings(cell.engine), suite.cold
        self._redact = Redactor(suite.table(), [feature.name for feature in work.data.features])
        self._stem = artifacts.stem(*cell.key)
        self._log = f"logs/{self._stem}.log"
        own = Environment(paths=(suite.folder, Path.cwd()) if self._settings.class_ else ())
        timer = SampleTimer(
            self._settings, environment or own, suite.timeout, folder / self._log, self._redact
        )
        self._timer = timer if timers is None else timers.setdefault(cell.engine, timer)
        self._digest: bytes | None = None
        self._as_reference = ParityReference(
            cell, work, folder, folder / STAGING, self._fit_untimed
        )
        self._recorder = Recorder(cell, work, folder, self._redact, self._fit_untimed)
        self._job = Job(
            data=work.data,
            library=cell.library,
            recipes=work.recipes[cell.library],
            workers=cell.workers,
            threads=cell.threads,
            staging=join(self._settings.staging or str(folder / STAGING), uuid.uuid4().hex),
            deadline=self._settings.deadline,
            loopback=not self._settings.remote,
        )
        cell.params = cell.params or recorded_params(self._job.recipes)

    @property
    def pending(self) -> bool:
        return self.cell.status == "pending"

    @property
    def alive(self) -> bool:
        return self._timer.alive

    def start(self) -> None:
        """Start a new engine process ahead of `cold`."""
        with self._guarded():
            self._start()

    def cold(self, paired: bool = False) -> None:
        """Take a process's first sample. The cell's scores and files come from its first process.

        A `paired` run starts many processes, and records the peak memory of each.
        """
        with self._guarded():
            if not self.alive:
                self._start()
            with self._timer.take(self._uploaded_job(), self.work.scorer, watch=True) as taken:
                if self.cell.cold is None:
                    self._timer.save_extras()
                    self._digest = digest(taken.prediction)
                    self._recorder.record(taken, self._timer.versions)
                    self.cell.cold, self.cell.peak_memory = taken.sample, taken.peak_memory
            if paired and taken.peak_memory:
                self.cell.peaks.append(taken.peak_memory)

    def warm_up(self) -> None:
        """Start a new process, and take a sample that is not recorded."""
        with self._guarded():
            self._start()
            with self._timer.take(self._job, self.work.scorer):
                pass

    def join_batch(self, number: int) -> None:
        self.cell.batch = number

    def warm(self, round: int) -> None:
        """Add a sample: from a warmed-up process, or from a new one if the suite says `cold`."""
        if not (self.alive or self._always_cold):
            self.warm_up()
        if not self.pending:
            return
        with self._guarded():
            if self._always_cold:
                self._start()
            machine = probe()
            with self._timer.take(self._job, self.work.scorer) as taken:
                sample = taken.sample.model_copy(update={"round": round, "probe": machine})
            self.cell.samples.append(sample)
            changed = self._digest not in (None, digest(taken.prediction))
            if changed and UNSTEADY not in self.cell.caveats:
                self.cell.caveats.append(UNSTEADY)

    def check_parity(self, reference: "CellRunner") -> None:
        """Compare with the reference. If refits have to start its process, it is closed again."""
        if self.cell.reason or not (self.cell.predictions and reference.cell.predictions):
            return
        stay_alive = reference.alive
        with self._guarded():
            try:
                self.cell.parity = reference._as_reference.judge(self.cell, self.folder)
            except RefitError:
                stay_alive = False
                raise
            finally:
                if not stay_alive:
                    reference.close()

    def finish(self) -> None:
        """Mark the cell as done, if it was measured and has not failed."""
        if self.pending and self.cell.cold:
            self.cell.status = "ok"

    def close(self) -> None:
        if self.alive:
            self._timer.close()
            with suppress(OSError):
                Staging(self._job.staging).clear()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (CellError, scoring.BadPredictions, OSError) as error:
            if isinstance(error, CellError):
                self.cell.status = error.status
            else:
                self.cell.status = "timeout" if isinstance(error, TimeoutError) else "failed"
            self.cell.reason = self._redact(str(error))[:LONGEST_REASON]
            self.close()

    def _start(self) -> None:
        self.close()
        self.cell.log = self._log
        seconds = self._timer.start(self._uploaded_job())
        if self.cell.cold is None:
            self.cell.startup = seconds

    @contextmanager
    def _fit_untimed(
        self, data: Prepared, recipes: list[TrainParams], scorer: Scorer
    ) -> Iterator[TimedSample]:
        """Fit and predict with other rows or parameters. No sample is recorded."""
        if not self.alive:
            self._start()
        if self._settings.staging:
            data = upload_dataset(data, self._job.staging, uuid.uuid4().hex)
        job = self._job.model_copy(update={"data": data, "recipes": recipes})
        with self._timer.take(job, scorer) as taken:
            yield taken

    def _uploaded_job(self) -> Job:
        """The job, with its data where the engine's workers can read it."""
        if self._settings.staging and self._job.data is self.work.data:
            folder = f"data/{self.work.data.fingerprint}"
            data = upload_dataset(self.work.data, self._settings.staging, folder)
            self._job = self._job.model_copy(update={"data": data})
        return self._job


def retry(cell: Cell) -> None:
    """Make a cell that failed pending again, for a resumed run."""
    cell.status, cell.reason = "pending", None
