"""Judges cells against their reference, which is refitted as often as that takes."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq

from boostbench.datasets.pipeline.subsample import subsample
from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.job import Job, TrainParams
from boostbench.engines.libraries import LIBRARIES
from boostbench.process.client import CellError
from boostbench.process.timer import TimedSample
from boostbench.reports.results import Cell, Parity
from boostbench.scoring import parity
from boostbench.scoring.metrics import Array
from boostbench.scoring.model_checks import Evidence, ModelChecks, Pair
from boostbench.scoring.parity import Distance, Outcome
from boostbench.scoring.scorer import BadPredictions, Scorer, values
from boostbench.suite.workload import PreparedWorkload

Fit = Callable[[Prepared, list[TrainParams], Scorer], AbstractContextManager[TimedSample]]
# A refit makes its bins from another sample, of this share of the reference's.
BIN_SHARE = 0.5
# Sharding changes rounding and LightGBM's estimates of row counts, which no parameter imitates.
# Leaving out a few rows does: where bins and seeds change nothing, it is the only source of noise.
# On small tables the estimates move a model further, so refits after a narrow miss leave out more.
ROW_SHARE, LATER_ROW_SHARE = 0.99, 0.95


class RefitError(CellError):
    """The reference failed while another cell was judged."""


class ParityReference:
    def __init__(
        self, cell: Cell, work: PreparedWorkload, folder: Path, scratch: Path, fit: Fit
    ) -> None:
        """`cell` is the reference, and `fit` has its engine take an untimed sample."""
        self._cell, self._work, self._folder = cell, work, folder
        self._scratch, self._fit = scratch, fit
        self._noise: Distance | None = None

    @cached_property
    def _job(self) -> Job:
        recipes = self._work.recipes[self._cell.library]
        return self._work.outline.model_copy(
            update={"library": self._cell.library, "recipes": recipes}
        )

    def judge(self, cell: Cell, folder: Path) -> Parity:
        units = self._job.units()
        patience = self._job.data.outputs * max(unit.recipe.early_stopping or 0 for unit in units)
        rule = parity.Rule(self._work.record(), [unit.name for unit in units], patience)
        ours, theirs = self._stored(cell, folder), self._stored(self._cell, self._folder)
        check_models = partial(self._evidence, cell, folder, ours, theirs)
        return rule.judge(ours, theirs, check_models, self._refits(theirs))

    def _stored(self, cell: Cell, folder: Path) -> Outcome:
        column = pq.read_table(folder / str(cell.predictions), columns=["prediction"])[0]
        prediction, reported = values(column), cell.metrics.get(self._work.metric.name)
        trees = sum(model.trees or 0 for model in cell.models) or cell.trees
        return Outcome(
            self._by_model(prediction),
            reported if cell.point == self._cell.point else self._metric(prediction),
            cell.rows.train if cell.rows else None,
            trees,
            reported,
        )

    def _metric(self, prediction: Array) -> float | None:
        """Of a grid, at the reference's winner: among close points, chance picks the winner."""
        return self._work.scorer.score(prediction, self._cell.point).metrics[self._work.metric.name]

    def _by_model(self, prediction: Array) -> list[Array]:
        sizes = [len(self._job.span("test", unit)) for unit in self._job.units()]
        return np.split(prediction, np.cumsum(sizes)[:-1])

    def _evidence(
        self, cell: Cell, folder: Path, ours: Outcome, theirs: Outcome, numbers: list[int]
    ) -> Evidence:
        if not (cell.model and self._cell.model):
            who = "The reference" if cell.model else "It"
            return Evidence(doubt=f"{who} returned no model, so the work cannot be checked.")
        checks, units, unrelated = ModelChecks(self._job), self._job.units(), []

        def pairs(files: list[Callable[[int], bytes]]) -> Iterator[Pair]:
            for unit in (units[number] for number in numbers):
                own, expected = (
                    checks.model(file(unit.number), unit, outcome.predictions[unit.number])
                    for file, outcome in zip(files, (ours, theirs), strict=True)
                )
                if own and expected:
                    yield Pair(unit, own, expected)
                else:
                    unrelated.append(unit)

        with ExitStack() as stack:
            paths = folder / cell.model, self._folder / self._cell.model
            evidence = checks.evidence(pairs([self._opened(path, stack) for path in paths]))
        if unrelated:
            evidence.doubt = "The returned model does not give these predictions from these rows."
        return evidence

    def _opened(self, path: Path, stack: ExitStack) -> Callable[[int], bytes]:
        """Return what reads a cell's model by its number."""
        if not self._job.many:
            return lambda _: path.read_bytes()
        archive = stack.enter_context(zipfile.ZipFile(path))
        return lambda number: archive.read(f"{number}{LIBRARIES[self._job.library].suffix}")

    def _refits(self, own: Outcome) -> Iterator[Distance]:
        """Refit as often as the reader goes on, and yield how far the refits so far have moved."""
        if self._noise:
            yield self._noise
        while (done := self._noise.overall.refits if self._noise else 0) < parity.MOST_REFITS:
            try:
                moved = parity.between(self._refit(done + 1), own)
            except (CellError, BadPredictions) as error:
                raise RefitError("failed", f"Refitting the reference failed: {error}") from None
            self._noise = self._noise.widened(moved) if self._noise else moved
            yield self._noise

    def _refit(self, seed: int) -> Outcome:
        work, job = self._work, self._job
        rows = max(len(job.span("train", unit)) for unit in job.units())
        recipes = [
            recipe.model_copy(
                update={
                    "params": recipe.params | {"seed": recipe.params.get("seed", 0) + seed},
                    "bin_sample": max(1, int(min(rows, recipe.bin_sample) * BIN_SHARE)),
                }
            )
            for recipe in job.recipes
        ]
        share = ROW_SHARE if seed <= parity.REFITS else LATER_ROW_SHARE
        self._scratch.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory(dir=self._scratch) as folder,
            self._fit(
                subsample(work.data, seed, Path(folder), share), recipes, work.scorer
            ) as taken,
        ):
            metric = self._metric(taken.prediction)
        count = sum(taken.report.trees.values()) or None
        return Outcome(self._by_model(taken.prediction), metric, trees=count)
