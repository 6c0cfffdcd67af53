"""Reads from a cell's models whether they had the reference's rows, columns and parameters.

Predictions cannot show that: a fifth of the rows less moves them no further than other bins do.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import isclose
from typing import NamedTuple

import numpy as np

from boostbench.datasets.prepared.reader import PartReader, Rows
from boostbench.engines.job import Job, ModelSpec
from boostbench.engines.libraries.trees import LEAF, Ensemble, Tree, read
from boostbench.reports.render import numbers
from boostbench.scoring.metrics import Array, perfect
from boostbench.scoring.ranking import Ranked

# Workers may start from slightly different scores, which changes the hessians by less than this.
COVER_TOLERANCE = 0.01
# With row sampling, a tree's cover varies by chance. These rounds give its mean and its error.
COVER_ROUNDS, COVER_ERRORS = 20, 5
# By chance, this many trees of one model are deeper than all of the other's once in 2^10 times.
DEEPER_TREES = 10
# A column that only chance brings into the trees is split on less often than this.
COLUMN_SPLITS = 25
# If a model lacks the columns of more of the reference's splits, columns are chosen by chance.
STRAY_SPLITS = 0.1
# The rounds in which leaves are held against the rows' weights. Later, hessians vary too much.
WEIGHT_ROUNDS = 10
# The rows on which a model is tried.
PROBE_ROWS = 5_000


@dataclass(frozen=True)
class Pair:
    """One of a cell's models, and the reference's."""

    unit: ModelSpec
    ours: Ensemble
    theirs: Ensemble


@dataclass
class Evidence:
    """With neither a fault nor a doubt, the work was the same."""

    faults: dict[int | None, str] = field(default_factory=dict)
    """By the model's number, or under None for what the models show together."""
    doubt: str | None = None
    """What could not be checked."""


class Suspicion(NamedTuple):
    certain: bool
    text: str


@dataclass
class _Shape:
    """The depths and split columns of the trees that one side grew with one set of parameters."""

    depths: Counter[int] = field(default_factory=Counter)
    splits: Counter[int] = field(default_factory=Counter)

    def add(self, model: Ensemble) -> None:
        for tree in model.trees:
            self.depths[tree.depth] += 1
            self.splits.update(column for column in tree.column if column != LEAF)


class ModelChecks:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._train, self._test = PartReader(job.data, "train"), PartReader(job.data, "test")

    def model(self, content: bytes, unit: ModelSpec, prediction: Array) -> Ensemble | None:
        """None unless the predictions are this model's: an engine may change the features."""
        span = self._job.span("test", unit)[:PROBE_ROWS]
        rows, given = self._test.read(span), prediction[: len(span)]
        try:
            model = read(self._job.library, content, unit.recipe.params)
            own = model.predict(rows.features, rows.offset)
        except Exception:
            # A user's model may have other columns, or no trees.
            return None
        tolerance = 1e-4 * np.abs(given).max()
        same = own.shape == given.shape and np.allclose(own, given, rtol=0, atol=tolerance)
        return model if same else None

    def evidence(self, pairs: Iterable[Pair]) -> Evidence:
        """`pairs` is read once, so that only one of thousands of models is in memory."""
        found = Evidence()
        shapes: dict[str | None, tuple[_Shape, _Shape, list[tuple[int, int]]]] = {}
        for pair in pairs:
            ours, theirs, departures = shapes.setdefault(
                pair.unit.recipe.name, (_Shape(), _Shape(), [])
            )
            ours.add(pair.ours)
            theirs.add(pair.theirs)
            departures += filter(None, [_first_departure(pair)])
            try:
                if fault := next(self._faults(pair), None):
                    found.faults[pair.unit.number] = fault
            except _Unreadable as error:
                found.doubt = f"Its {error} cannot be read from its model."
        for shape in shapes.values():
            for certain, text in filter(None, [_other_depth(*shape), self._lost_column(*shape)]):
                if certain:
                    found.faults[None] = text
                else:
                    found.doubt = f"{text} That is too little to tell a mistake from chance."
        return found

    def _faults(self, pair: Pair) -> Iterator[str]:
        ours, theirs = pair.ours.learning_rate, pair.theirs.learning_rate
        if ours and theirs and not isclose(ours, theirs, rel_tol=0.02):
            yield f"Its learning rate is {ours:g}, and the reference's {theirs:g}."
        other_kind = pair.ours.categorical ^ pair.theirs.categorical
        if other_kind and (used := other_kind & _columns(pair.ours) & _columns(pair.theirs)):
            kind = "categories" if min(used) in pair.ours.categorical else "numbers"
            name = self._job.data.features[min(used)].name
            yield f'It treats "{name}" as {kind}, and the reference does not.'
        if self._ignores_labels(pair):
            yield "It does not fit the training labels, as if it had been given others."
        if self._job.data.weighted and self._ignores_weights(pair):
            yield "Its trees count every row alike, as if there were no weights."
        if share := self._other_cover(pair):
            yield (
                f"Its trees were fitted to {share:.2f} times the reference's sum of hessians: "
                "it had other rows or weights, or started from another score."
            )
        if ours is None or theirs is None:
            raise _Unreadable("learning rate")

    def _other_cover(self, pair: Pair) -> float | None:
        """The cover of the first trees over the reference's, unless chance explains it."""
        step = self._job.data.outputs
        rounds = zip(
            pair.ours.trees[::step][:COVER_ROUNDS], pair.theirs.trees[::step], strict=False
        )
        logs = np.log([a.cover[0] / b.cover[0] for a, b in rounds if a.cover[0] and b.cover[0]])
        if len(logs) and abs(logs[0]) <= COVER_TOLERANCE:
            return None
        if len(logs) < 5:
            raise _Unreadable("number of training rows")
        error = logs.std(ddof=1) / np.sqrt(len(logs))
        beyond = abs(logs.mean()) > COVER_TOLERANCE + COVER_ERRORS * error
        return float(np.exp(logs.mean())) if beyond else None

    def _ignores_labels(self, pair: Pair) -> bool:
        """Whether the predictions follow the training labels less than half as closely."""
        span = self._job.span("train", pair.unit)
        rows = self._train.every(-(-len(span) // PROBE_ROWS), span)
        ours, theirs = (m.predict(rows.features, rows.offset) for m in (pair.ours, pair.theirs))
        truth = perfect(rows.label.astype(np.float64), ours)
        # Each row's share of the covariance of label and prediction.
        own, expected = (
            ((truth - truth.mean(0)) * (each - each.mean(0))).reshape(len(rows), -1).sum(1)
            for each in (ours.astype(np.float64), theirs.astype(np.float64))
        )
        shortfall = expected - own
        beyond_chance = shortfall.mean() > 3 * shortfall.std() / np.sqrt(len(rows))
        return bool(beyond_chance and own.mean() < expected.mean() / 2)

    def _ignores_weights(self, pair: Pair) -> bool:
        """Weights with a mean of 1 leave the root's cover as it is, but not the leaves'."""
        ours, theirs = (self._misfits(model, pair.unit) for model in (pair.ours, pair.theirs))
        if not (ours and theirs) or np.diff(np.hstack(theirs), axis=0).sum() <= 0:
            return False
        # Without row sampling, the first tree fits exactly.
        if ours[0][1].sum() < 1e-4 * ours[0][0].sum():
            return True
        excess = np.subtract(*np.hstack(ours))
        return bool(excess.mean() > 3 * excess.std() / np.sqrt(len(excess)))

    def _misfits(self, model: Ensemble, unit: ModelSpec) -> list[Array]:
        """For the first trees, each leaf's misfit to the rows with their weights, and without."""
        data = self._job.data
        # After a ranker's first round, hessians depend mostly on the gaps between predictions.
        rounds = 1 if data.kind.by_query else WEIGHT_ROUNDS
        trees, span = model.trees[:: data.outputs][:rounds], self._job.span("train", unit)
        hessians, at = self._start_hessians(span), 0
        sums = [np.zeros((4, len(tree.cover))) for tree in trees]
        for batch in self._train.batches(span):
            rows = Rows.of(data, [batch])
            assert rows.weight is not None
            label = rows.label.astype(np.float64)
            start, at = hessians[at : at + len(rows)], at + len(rows)
            terms = [start * term for term in (rows.weight, rows.weight * label, 1, label)]
            leaves = model.leaves(rows.features, rounds).T[:: data.outputs]
            for total, leaf in zip(sums, leaves, strict=False):
                total += [np.bincount(leaf, term, total.shape[1]) for term in terms]
        return [_misfit(*each) for each in zip(trees, sums, strict=True) if each[0].depth]

    def _start_hessians(self, span: range) -> Array:
        """What a row's first hessian is proportional to, apart from its weight and its label."""
        if not self._job.data.kind.by_query:
            return np.broadcast_to(1.0, len(span))
        label, query = (self._train.column(n)[span.start : span.stop] for n in ("label", "query"))
        return Ranked(label, np.zeros(len(span)), query).hessians()

    def _lost_column(
        self, ours: _Shape, theirs: _Shape, departures: list[tuple[int, int]]
    ) -> Suspicion | None:
        lacking = {c: n for c, n in theirs.splits.most_common() if c not in ours.splits}
        informative = sum(lacking.values()) <= STRAY_SPLITS * theirs.splits.total()
        departed = {column for _, column in departures}
        for column, splits in lacking.items():
            if splits >= COLUMN_SPLITS or (informative and column in departed):
                name = self._job.data.features[column].name
                times = numbers.count(splits, "split")
                text = f'It never splits on "{name}", where the reference has {times}.'
                return Suspicion(splits >= COLUMN_SPLITS, text)
        return None


class _Unreadable(Exception):
    """What a model does not show."""


def _columns(model: Ensemble) -> set[int]:
    return {column for tree in model.trees for column in tree.column}


def _misfit(tree: Tree, sums: Array) -> Array:
    """The squared residuals of the leaves' covers, fitted to sums with weights and without."""
    leaves = (np.array(tree.left) == LEAF) & (sums[2] > 0)
    # The spread that row sampling adds to a leaf grows with the root of its rows.
    scale = np.sqrt(sums[2, leaves])
    cover = np.array(tree.cover)[leaves] / scale
    # At the start, a row's hessian is linear in its label. But a few leaves would fit any line.
    terms = 2 if leaves.sum() > 4 else 1
    designs = [(sums[start : start + terms, leaves] / scale).T for start in (0, 2)]
    residuals = [cover - x @ np.linalg.lstsq(x, cover, rcond=None)[0] for x in designs]
    # The floor keeps rounding from deciding where all weights are equal.
    return np.maximum(np.square(residuals), 1e-10 * np.square(cover))


def _other_depth(
    ours: _Shape, theirs: _Shape, departures: list[tuple[int, int]]
) -> Suspicion | None:
    deepest, expected = max(ours.depths, default=0), max(theirs.depths, default=0)
    both = ours.depths + theirs.depths
    deeper = sum(trees for depth, trees in both.items() if depth > min(deepest, expected))
    if deeper >= DEEPER_TREES or any(depth >= deepest for depth, _ in departures):
        text = f"Its trees have at most {deepest} levels, and the reference's {expected}."
        return Suspicion(deeper >= DEEPER_TREES, text)
    return None


def _first_departure(pair: Pair) -> tuple[int, int] | None:
    """The depth and column of the first split of the reference's that our model did not make.

    None if the two parted earlier, in which rows reach a node, as other bins or seeds make them.
    """
    for ours, theirs in zip(pair.ours.trees, pair.theirs.trees, strict=False):
        for depth, a, b in _same_places(ours, theirs):
            if not isclose(ours.cover[a], theirs.cover[b], rel_tol=1e-5):
                return None
            if ours.column[a] != theirs.column[b]:
                return None if theirs.column[b] == LEAF else (depth, theirs.column[b])
    return None


def _same_places(ours: Tree, theirs: Tree) -> Iterator[tuple[int, int, int]]:
    """The depth and both numbers of each node that the two trees have, level by level."""
    waiting = deque([(0, 0, 0)])
    while waiting:
        depth, a, b = waiting.popleft()
        yield depth, a, b
        if LEAF not in (ours.left[a], theirs.left[b]):
            waiting.append((depth + 1, ours.left[a], theirs.left[b]))
            waiting.append((depth + 1, ours.right[a], theirs.right[b]))
