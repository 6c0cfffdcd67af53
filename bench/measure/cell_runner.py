"""One cell while it is measured: turns its samples into a record and files."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from boostbench.base.redact import Redactor
from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.driver.upload import upload_dataset
from boostbench.engines.job import Job, LibraryName, TrainParams
from boostbench.engines.worker.staging import Staging, join
from boostbench.measure import artifacts
from boostbench.measure.calibration import probe
from boostbench.measure.refits import ParityReference, RefitError
from boostbench.process.client import CellError, Environment
from boostbench.process.timer import SampleTimer, TimedSample
from boostbench.reports.results import BEST_POINT, Cell, Rank, RowCounts, Sample
from boostbench.scoring import scorer as scoring
from boostbench.scoring.curves import curves
from boostbench.scoring.metrics import Array
from boostbench.scoring.scorer import Scorer
from boostbench.suite.schema import Suite
from boostbench.suite.workload import PreparedWorkload, validation_as_test

STAGING = ".staging"
# Cut only once it is masked, as half a secret would not be recognised.
LONGEST_REASON = 800


class CellRunner:
    """Fills in a `Cell`. Call its methods inside `guarded()`, where a failure becomes a result."""

    def __init__(
        self,
        cell: Cell,
        work: PreparedWorkload,
        suite: Suite,
        folder: Path,
        environment: Environment | None = None,
    ) -> None:
        self.cell, self.work, self.folder = cell, work, folder
        self._settings = suite.settings(cell.engine)
        self._mask = Redactor(suite.table(), [feature.name for feature in work.data.features])
        self._stem = artifacts.stem(*cell.key)
        own = Environment(paths=(suite.folder, Path.cwd()) if self._settings.class_ else ())
        log = folder / self._log
        self.sampler = SampleTimer(
            self._settings, environment or own, suite.timeout, log, self._mask
        )
        self._digest: bytes | None = None
        self.yardstick = ParityReference(cell, work, folder, folder / STAGING, self.take_untimed)
        library = cast(LibraryName, cell.library)
        self._job = Job(
            data=work.data,
            library=library,
            recipes=work.recipes[library],
            workers=cell.workers,
            threads=cell.threads,
            staging=join(self._settings.staging or str(folder / STAGING), uuid.uuid4().hex),
            deadline=self._settings.deadline,
            loopback=not self._settings.remote,
        )
        cell.params = cell.params or received(self._job.recipes)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except (CellError, scoring.BadPredictions, OSError) as error:
            if isinstance(error, CellError):
                self.cell.status = error.status
            else:
                self.cell.status = "timeout" if isinstance(error, TimeoutError) else "failed"
            self.cell.reason = self._mask(str(error))[:LONGEST_REASON]
            self.close()

    def start(self) -> float:
        """Start a fresh engine process, and return its start-up time."""
        self.close()
        self.cell.log = self._log
        return self.sampler.start(self._near())

    def take_cold(self) -> None:
        """Start, take the first sample, and record all that later samples do not change."""
        self.cell.startup = self.start()
        self.take_first()

    def take_first(self) -> int | None:
        """Take a started process's first sample, and return its peak. The cell keeps the first."""
        with self.sampler.take(self._near(), self.work.scorer, watch=True) as taken:
            if self.cell.cold is None:
                self.sampler.keep()
                self._record(taken)
                self.cell.cold, self.cell.peak_memory = taken.sample, taken.peak_memory
        return taken.peak_memory

    def warm_up(self) -> None:
        """Start again, and take a sample that does not count."""
        self.start()
        with self.sampler.take(self._job, self.work.scorer):
            pass

    def take_warm(self, round: int) -> Sample:
        machine = probe()
        with self.sampler.take(self._job, self.work.scorer) as taken:
            sample = taken.sample.model_copy(update={"round": round, "probe": machine})
        self.cell.samples.append(sample)
        unsteady = "Its predictions change from one sample to the next; the first are scored."
        if (
            self._digest not in (None, _digest(taken.prediction))
            and unsteady not in self.cell.caveats
        ):
            self.cell.caveats.append(unsteady)
        return sample

    def judge(self, reference: "CellRunner") -> None:
        """A reference that has to be started for refits is closed again."""
        if not (self.cell.predictions and reference.cell.predictions):
            return
        was_alive = reference.alive
        try:
            self.cell.parity = reference.yardstick.judge(self.cell, self.folder)
        except RefitError:
            reference.close()
            raise
        finally:
            if not was_alive:
                reference.close()

    @contextmanager
    def take_untimed(
        self, data: Prepared, recipes: list[TrainParams], scorer: Scorer
    ) -> Iterator[TimedSample]:
        """Fit and predict with other rows or parameters. The cell's record does not change."""
        if not self.alive:
            self.start()
        if self._settings.staging:
            data = upload_dataset(data, self._job.staging, uuid.uuid4().hex)
        job = self._job.model_copy(update={"data": data, "recipes": recipes})
        with self.sampler.take(job, scorer) as taken:
            yield taken

    @property
    def alive(self) -> bool:
        return self.sampler.alive

    @property
    def versions(self) -> dict[str, str]:
        return self.sampler.versions

    def close(self) -> None:
        if self.alive:
            self.sampler.close()
            with suppress(OSError):
                Staging(self._job.staging).clear()

    @property
    def _log(self) -> str:
        return f"logs/{self._stem}.log"

    def _record(self, taken: TimedSample) -> None:
        cell, job, account, scorer = self.cell, taken.job, taken.account, self.work.scorer
        self._digest = _digest(taken.prediction)
        # Most cells of a workload have the same models, and so the same scores and curves.
        same = cell.library, self._digest, sum(account.trees.values())
        if same not in self.work.winners:
            self.work.winners[same] = self._choose_point()
        score = scorer.score(taken.prediction, self.work.winners[same])
        if same not in self.work.replicates:
            self.work.replicates[same] = scorer.replicates(score.rows)
        cell.metrics, cell.jackknife = score.metrics, self.work.replicates[same]
        cell.constant = score.rows.constant
        cell.rows = RowCounts(
            train=len(job.span("train"))
            if account.rows is None
            else account.rows // len(job.recipes),
            valid=len(job.span("valid")),
            test=len(job.span("test")),
        )
        scored = (unit.number for unit in job.units() if unit.recipe.name == score.point)
        cell.trees = sum(account.trees.get(n, 0) for n in scored) if account.trees else None
        cell.params = account.params or cell.params
        cell.setup = {key: self._mask(value) for key, value in account.setup.items()}
        if score.point is not None:
            cell.setup[BEST_POINT] = score.point
        cell.ranks = [Rank(**report.model_dump()) for report in account.ranks]
        cell.caveats = [*map(self._mask, account.caveats), *self._mismatches()]
        if job.many and same not in self.work.models:
            self.work.models[same] = scorer.each_model(taken.prediction, account.trees, score.point)
        cell.models = self.work.models.get(same, [])
        if job.data.task == "binary":
            cell.roc = scoring.roc(score)
        elif job.data.task == "regression":
            cell.residuals = scoring.residuals(score)
        table = scorer.table(taken.prediction)
        cell.predictions = artifacts.keep_predictions(table, self.folder, self._stem)
        cell.model = artifacts.keep_models(job, self.folder, self._stem)
        cell.pipeline = artifacts.keep_pipeline(job, self.folder, self._stem)
        if self.work.spec.curves and cell.model:
            if same not in self.work.curves:
                self.work.curves[same] = curves(job, self.work.data, score.point, self.work.metric)
            cell.curves = self.work.curves[same]

    def _choose_point(self) -> str | None:
        """The point of the grid that is best on the validation rows.

        It takes another fit, since a user's engine need not return models that we can load.
        """
        recipes = self._job.recipes
        if len(recipes) == 1:
            return recipes[0].name
        scorer = self.work.scorer_of(validation_as_test(self.work.data))
        with self.take_untimed(validation_as_test(self._job.data), recipes, scorer) as taken:
            return scorer.score(taken.prediction).point

    def _mismatches(self) -> list[str]:
        theirs = {pair for rank in self.cell.ranks for pair in rank.versions.items()}
        return [
            f"Workers have {name} {version}, and the driver {self.versions[name]}."
            for name, version in sorted(theirs)
            if self.versions.get(name, version) != version
        ]

    def _near(self) -> Job:
        """The job, with its data where the engine's workers can read it."""
        if self._settings.staging and self._job.data is self.work.data:
            folder = f"data/{self.work.data.fingerprint}"
            data = upload_dataset(self.work.data, self._settings.staging, folder)
            self._job = self._job.model_copy(update={"data": data})
        return self._job


def received(recipes: list[TrainParams]) -> dict[str, Any]:
    """The parameters for the record: those of the one recipe, or of each point of a grid."""
    each = {
        recipe.name or "": recipe.params
        | recipe.model_dump(include={"rounds", "early_stopping", "bin_sample"}, exclude_none=True)
        for recipe in recipes
    }
    return each.get("", each)


def _digest(prediction: Array) -> bytes:
    return hashlib.sha256(prediction.astype("float32").data).digest()
