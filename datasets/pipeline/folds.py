"""Cross-validation: one assignment of parts for each fold."""

from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from boostbench.datasets.column_names import listed
from boostbench.datasets.columns.labels import Labels
from boostbench.datasets.pipeline.groups import GroupCounts
from boostbench.datasets.pipeline.shuffle import Ints
from boostbench.datasets.pipeline.split import TEST, PartAssignment, quotas
from boostbench.datasets.prepared.schema import Group, PartName
from boostbench.datasets.spec import Split
from boostbench.errors import InputError


def make_folds(
    assignment: PartAssignment, folds: int, split: Split, labels: Labels
) -> list[PartAssignment]:
    """Return each fold's parts. `assignment` has all the usable rows as training rows."""
    sizes = assignment.stratum_sizes(labels, assignment.units)
    if sizes.sum() < folds:
        raise InputError(f"folds = {folds} is more than the {assignment.counted(sizes.sum())}.")
    dealt = deal(sizes, folds)
    # Drawn as parts with negative codes, one for each fold.
    numbered = assignment.copy("folds")
    numbered.draw(labels, lambda _: {-1 - i: dealt[i] for i in range(folds)}, split.seed)
    result, untested = [], set[int]()
    for index in range(folds):
        fold = assignment.copy(f"fold-{index}")
        tested = np.zeros(len(sizes), bool)
        for (parts, block), (numbers, _) in zip(fold.blocks(), numbered.blocks(), strict=True):
            parts[numbers == -1 - index] = TEST
            tested[labels.strata(block["label"][parts == TEST])] = True
        untested.update(np.flatnonzero(~tested).tolist())
        if split.valid_share:
            share = split.valid_share * folds / (folds - 1)
            fold.draw(labels, partial(quotas, test=0, valid=share), split.seed + 1 + index)
        result.append(fold)
    if untested:
        rare = listed(labels.classes[index] for index in sorted(untested))
        assignment.notes.append(f"Some folds have no test row of {rare}. Use fewer folds.")
    return result


def deal(sizes: Ints, folds: int) -> Ints:
    """Return each fold's share of each stratum. Shares, and totals, differ by one at most."""
    bounds = np.append(0, np.cumsum(sizes))
    return np.diff((bounds + np.arange(folds)[::-1, None]) // folds, axis=1)


def fold_groups(folds: list[GroupCounts], parts: list[PartName]) -> list[Group]:
    sizes = {part: [fold.part_sizes[part] for fold in folds] for part in parts}
    spans = {part: list(pairwise(accumulate(sizes[part], initial=0))) for part in parts}
    return [
        Group(name=f"fold {index + 1}", spans={part: spans[part][index] for part in parts})
        for index in range(len(folds))
    ]
