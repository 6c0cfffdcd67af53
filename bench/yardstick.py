"""Judges cells against their reference, which is refitted as often as that takes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from tempfile import TemporaryDirectory

from boostbench import parity
from boostbench.datasets.prepared import Prepared
from boostbench.datasets.thin import thin
from boostbench.engines.job import Recipe
from boostbench.process import CellError
from boostbench.reports.results import Cell, Noise, Parity
from boostbench.sampler import Taken
from boostbench.scoring import BadPredictions, Scorer
from boostbench.work import Work

Fit = Callable[[Prepared, list[Recipe], Scorer], AbstractContextManager[Taken]]


class RefitError(CellError):
    """The reference failed while another cell was judged."""


class Yardstick:
    def __init__(self, cell: Cell, work: Work, folder: Path, scratch: Path, fit: Fit) -> None:
        self._cell, self._work, self._folder = cell, work, folder
        self._scratch, self._fit = scratch, fit
        self._noise: list[Noise] = []

    def judge(self, cell: Cell, folder: Path) -> Parity:
        metric = self._work.metric.name
        own = parity.Outcome.stored(self._cell, self._folder, metric)
        return parity.judge(parity.Outcome.stored(cell, folder, metric), own, self._noises(own))

    def _noises(self, own: parity.Outcome) -> Iterator[Noise]:
        yield from self._noise[-1:]
        while len(self._noise) < parity.MOST_REFITS:
            try:
                moved = parity.between(self._refit(len(self._noise) + 1), own)
            except (CellError, BadPredictions) as error:
                raise RefitError("failed", f"Refitting the reference failed: {error}") from None
            self._noise.append(parity.widest(self._noise[-1], moved) if self._noise else moved)
            yield self._noise[-1]

    def _refit(self, seed: int) -> parity.Outcome:
        work = self._work
        recipes = [
            r.model_copy(update={"params": {**r.params, "seed": r.params.get("seed", 0) + seed}})
            for library, each in work.recipes.items()
            for r in each
            if library == self._cell.library
        ]
        self._scratch.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory(dir=self._scratch) as folder,
            self._fit(thin(work.data, seed, Path(folder)), recipes, work.scorer) as taken,
        ):
            metric = work.scorer.score(taken.prediction).metrics[work.metric.name]
        trees = sum(taken.account.trees.values()) or None
        return parity.Outcome(taken.prediction, metric, trees=trees)
