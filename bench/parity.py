"""Whether two engines trained the same model."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from boostbench.metrics import Array
from boostbench.reports.results import Cell, Noise, Parity
from boostbench.scoring import values

TOLERANCE = 1e-6
# Boosting is chaotic: any small change moves single predictions about as far as a real mistake
# does. So both predictions and metric are held against the largest move in this many refits.
REFITS = 5
# On flights, other bins gave 0.8 and 0.1 times that. One level less gave 1.2 and 4.3 times, half
# of the rows 1.5 and 4.0, and three times the learning rate 2.1 and 3.4.
DISTANCE_LIMIT = 1.5
GAP_LIMIT = 2
# The largest of five is itself a matter of luck. A cell that misses the limits by less than this
# factor gets more refits, which spares the same model and saves none of those mistakes.
NARROWLY = 1.5
MOST_REFITS = 15


@dataclass(frozen=True)
class Outcome:
    """What a fit came to. None is "unknown"."""

    prediction: Array
    metric: float | None
    rows: int | None = None
    trees: int | None = None

    @classmethod
    def stored(cls, cell: Cell, folder: Path, metric: str) -> "Outcome":
        column = pq.read_table(folder / str(cell.predictions), columns=["prediction"])[0]
        rows = cell.rows.train if cell.rows else None
        return cls(values(column), cell.metrics.get(metric), rows, cell.trees)


def judge(ours: Outcome, reference: Outcome, refits: Iterable[Noise]) -> Parity:
    """`refits` is the noise seen so far after each refit. It is read only as far as needed."""
    difference = np.abs(ours.prediction - reference.prediction)
    apart = between(ours, reference)
    parity = Parity(
        verdict="identical", max_abs_diff=difference.max(), distance=apart.distance, gap=apart.gap
    )
    if (difference <= TOLERANCE * np.maximum(1, np.abs(reference.prediction))).all():
        return parity
    parity.verdict = "different"
    if None not in (ours.rows, reference.rows) and ours.rows != reference.rows:
        parity.reason = (
            f"It trained on {ours.rows:,} rows, and the reference on {reference.rows:,}."
        )
        return parity
    parity.reason = "Its predictions differ, and training noise could not be measured."
    for parity.noise in refits:
        # Noise only grows with more refits, so the first that covers the difference settles it.
        if not (reason := _beyond(apart, parity.noise, ours, reference)):
            return parity.model_copy(update={"verdict": "equivalent", "reason": None})
        parity.reason = reason
        if parity.noise.refits >= REFITS and _beyond(
            apart, parity.noise, ours, reference, NARROWLY
        ):
            break
    return parity


def between(one: Outcome, other: Outcome) -> Noise:
    return Noise(
        distance=np.sqrt(np.square(one.prediction - other.prediction).mean()),
        gap=0 if one.metric is None or other.metric is None else abs(one.metric - other.metric),
        trees=0 if one.trees is None or other.trees is None else abs(one.trees - other.trees),
        refits=1,
    )


def widest(seen: Noise, further: Noise) -> Noise:
    return Noise(
        distance=max(seen.distance, further.distance),
        gap=max(seen.gap, further.gap),
        trees=max(seen.trees, further.trees),
        refits=seen.refits + further.refits,
    )


def _beyond(
    apart: Noise, noise: Noise, ours: Outcome, reference: Outcome, slack: float = 1
) -> str | None:
    # The count varies only where training stops by itself. Elsewhere it has to be the same.
    if apart.trees > slack * GAP_LIMIT * noise.trees:
        return f"It has {ours.trees:,} trees, and the reference {reference.trees:,}."
    if apart.distance > slack * DISTANCE_LIMIT * noise.distance:
        return f"Its predictions are {apart.distance:.3g} off; noise is {noise.distance:.3g}."
    # On a tiny test set the metric moves in steps of about one row's worth, or not at all.
    step = abs(reference.metric or 0) / len(reference.prediction)
    if apart.gap > slack * GAP_LIMIT * max(noise.gap, step):
        return f"Its metric is {apart.gap:.3g} off; noise is {noise.gap:.3g}."
    return None
