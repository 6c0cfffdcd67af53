"""Whether two engines trained the same model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import isclose

import numpy as np

from boostbench.reports.render import numbers
from boostbench.reports.results import Noise, Parity, WorkloadRecord
from boostbench.scoring.metrics import Array
from boostbench.scoring.model_checks import Evidence

# Of the predictions' size. But predictions near 1,000,000 that vary by 1 are held to their spread.
TOLERANCE, SPREAD_TOLERANCE = 1e-6, 1e-3
# Boosting is chaotic: any small change moves single predictions far. So both the predictions and
# the metric are held against their largest move in this many refits of the reference.
REFITS = 5
DISTANCE_LIMIT = 1.5
GAP_LIMIT = 2
# One of many models has few test rows, and there are many chances of a miss.
MODEL_DISTANCE_LIMIT = 3
# The largest of five is itself a matter of luck. A cell that misses the limits by less than this
# factor gets more refits.
NARROWLY = 2
MOST_REFITS = 15


@dataclass(frozen=True)
class Outcome:
    """The result of one fit. None is "unknown"."""

    predictions: Sequence[Array]
    """Those of each model."""
    metric: float | None
    rows: int | None = None
    trees: int | None = None
    reported: float | None = None
    """The metric that the cell shows, where that is of another point of a grid than `metric`."""


@dataclass(frozen=True)
class Distance:
    """How far one fit is from another, or the furthest of several."""

    overall: Noise
    by_model: Array

    def widened(self, other: "Distance") -> "Distance":
        a, b = self.overall, other.overall
        overall = Noise(
            distance=max(a.distance, b.distance),
            gap=max(a.gap, b.gap),
            trees=max(a.trees, b.trees),
            refits=a.refits + b.refits,
        )
        return Distance(overall, np.maximum(self.by_model, other.by_model))


@dataclass(frozen=True)
class Rule:
    """Judges the fits of one workload."""

    workload: WorkloadRecord
    names: Sequence[str] = ("",)
    """Of the models."""
    patience: int = 0
    """The trees that early stopping waits for. Its best round moves by as many through rounding."""

    def judge(
        self,
        ours: Outcome,
        reference: Outcome,
        check_models: Callable[[list[int]], Evidence],
        refits: Iterable[Distance],
    ) -> Parity:
        """`check_models` gets the numbers of the models that are not identical.

        `refits` is the noise seen so far after each refit. It is read only as far as needed.
        """
        pairs = list(zip(ours.predictions, reference.predictions, strict=True))
        apart = between(ours, reference)
        parity = Parity(
            verdict="identical",
            max_abs_diff=max(np.abs(a - b).max(initial=0) for a, b in pairs),
            distance=apart.overall.distance,
            gap=apart.overall.gap,
        )
        shown = ours.metric if ours.reported is None else ours.reported
        if shown is not None and reference.metric is not None:
            change = 0 if isclose(shown, reference.metric) else shown - reference.metric
            parity.gain = change if self.workload.higher_is_better else -change
        if not (changed := [n for n, pair in enumerate(pairs) if not self._identical(*pair)]):
            return parity
        if None not in (ours.rows, reference.rows) and ours.rows != reference.rows:
            rows = f"It trained on {ours.rows:,} rows, and the reference on {reference.rows:,}."
            return self._different(parity, {None: rows})
        if (evidence := check_models(changed)).faults:
            return self._different(parity, evidence.faults)
        faults: dict[int | None, str] = {None: "Its predictions differ."}
        for noise in refits:
            parity.noise = noise.overall
            # Noise only grows with more refits, so the first that covers the difference settles it.
            if not (faults := self._beyond(apart, noise, ours, reference)):
                parity.verdict = "unverified" if evidence.doubt else "equivalent"
                parity.reason = evidence.doubt
                return parity
            if noise.overall.refits >= REFITS and self._beyond(
                apart, noise, ours, reference, NARROWLY
            ):
                break
        return self._different(parity, faults)

    def _identical(self, ours: Array, theirs: Array) -> bool:
        if not len(theirs):
            return True
        probabilities = bool(self.workload.classes)
        size = 1 if probabilities else np.maximum(np.abs(theirs), _rms(theirs))
        tolerance = np.minimum(TOLERANCE * size, SPREAD_TOLERANCE * np.ptp(theirs) or np.inf)
        return bool((np.abs(ours - theirs) <= tolerance).all())

    def _beyond(
        self, apart: Distance, noise: Distance, ours: Outcome, reference: Outcome, slack: float = 1
    ) -> dict[int | None, str]:
        """What noise does not explain: by the model's number, or under None for the whole cell."""
        found, usual = apart.overall, noise.overall
        # The count varies only where training stops by itself. Elsewhere it has to be the same.
        if found.trees > slack * max(GAP_LIMIT * usual.trees, self.patience):
            return {None: f"It has {ours.trees:,} trees, and the reference {reference.trees:,}."}
        if len(self.names) > 1:
            each = _with_floor(noise.by_model, reference)
            far = np.flatnonzero(apart.by_model > slack * MODEL_DISTANCE_LIMIT * each).tolist()
            if far:
                return {n: _too_far("predictions are", apart.by_model[n], each[n]) for n in far}
        if found.distance > slack * DISTANCE_LIMIT * usual.distance:
            return {None: _too_far("predictions are", found.distance, usual.distance)}
        # On a tiny test set the metric moves in steps of about one row's worth, or not at all.
        step = abs(reference.metric or 0) / sum(map(len, reference.predictions))
        if found.gap > slack * GAP_LIMIT * max(usual.gap, step):
            return {None: _too_far("metric is", found.gap, usual.gap)}
        return {}

    def _different(self, parity: Parity, faults: dict[int | None, str]) -> Parity:
        faulty = [number for number in faults if number is not None]
        reason = faults[faulty[0] if faulty else None]
        models = [self.names[number] for number in faulty] if len(self.names) > 1 else []
        if models:
            reason = (
                f"{len(models):,} of {len(self.names):,} models differ: {numbers.listing(models)}. "
                f"For {models[0]}: {reason}"
            )
        if parity.gain is not None:
            reason += f" Its {numbers.gain(self.workload.metric, parity.gain)}."
        update = {"verdict": "different", "reason": reason, "models": models}
        return parity.model_copy(update=update)


def between(one: Outcome, other: Outcome) -> Distance:
    pairs = zip(one.predictions, other.predictions, strict=True)
    by_model = np.array([_rms(a - b) for a, b in pairs])
    sizes = [len(prediction) for prediction in one.predictions]
    overall = Noise(
        distance=np.sqrt(np.average(np.square(by_model), weights=sizes)),
        gap=0 if one.metric is None or other.metric is None else abs(one.metric - other.metric),
        trees=0 if one.trees is None or other.trees is None else abs(one.trees - other.trees),
        refits=1,
    )
    return Distance(overall, by_model)


def _with_floor(noise: Array, reference: Outcome) -> Array:
    """Each model's noise, but no less than the typical model's for its spread of predictions."""
    spreads = np.array([each.std() if len(each) else 0 for each in reference.predictions])
    shares = noise[spreads > 0] / spreads[spreads > 0]
    return np.maximum(noise, np.median(shares) * spreads) if len(shares) else noise


def _rms(values: Array) -> float:
    return float(np.sqrt(np.square(values).mean())) if len(values) else 0


def _too_far(what: str, distance: float, noise: float) -> str:
    return f"Its {what} {distance:.3g} from the reference's, where training noise is {noise:.3g}."
