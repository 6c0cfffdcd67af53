"""The features as the models get them: only what the training rows can teach."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.columns.parsers import FeatureParser
from boostbench.datasets.encoding import LARGEST, Column
from boostbench.datasets.names import counted, fold, listed
from boostbench.datasets.pipeline.split import TRAIN, Assignment
from boostbench.errors import InputError


@dataclass(frozen=True)
class Kept:
    staged: str
    column: Column
    codes: NDArray[np.float32] | None = None
    """The final code of each provisional one, and then NaN."""

    def values(self, staged: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.codes is None:
            return staged
        return self.codes[np.nan_to_num(staged, nan=-1).astype(np.intp)]


def keep_features(assignment: Assignment) -> tuple[list[Kept], list[str]]:
    """Return the features that have values in the training rows, and notes on them all."""
    readers = {str(i): reader for i, reader in enumerate(assignment.stage.features)}
    seen = _seen_in_training(assignment, readers)
    kept, reasons = [], defaultdict(list)
    for key, reader in readers.items():
        if reader.column is None or reader.left_out or not seen[key].any():
            reasons[reader.left_out or "no training row has a value"].append(reader.name)
        elif reader.categorical:
            kept.append(_coded(key, reader.column, list(reader.dictionary.codes), seen[key]))
        else:
            kept.append(Kept(key, reader.column))
    notes = [f"Left out {listed(names)}: {reason}." for reason, names in reasons.items()]
    if not kept:
        raise InputError(f"no column is left to be a feature. {' '.join(notes)}")
    return kept, notes + _warnings(kept, readers)


def _seen_in_training(
    assignment: Assignment, readers: dict[str, FeatureParser]
) -> dict[str, NDArray[np.bool_]]:
    """Return which codes occur in the training rows; for a number, whether any value does."""
    seen = {key: np.zeros(len(r.dictionary.codes) or 1, bool) for key, r in readers.items()}
    open_keys = [key for key, reader in readers.items() if reader.column]
    skip = 0
    # Most numbers are settled by the first block, so the rest is read without them.
    for stop in (1, None):
        for parts, block in islice(assignment.blocks(*open_keys), skip, stop):
            train = parts == TRAIN
            for key in open_keys:
                values = block[key][train & ~np.isnan(block[key])]
                if readers[key].categorical:
                    seen[key][values.astype(np.intp)] = True
                else:
                    seen[key] |= len(values) > 0
        open_keys, skip = [key for key in open_keys if not seen[key].all()], 1
    return seen


def _coded(key: str, column: Column, texts: list[str], seen: NDArray[np.bool_]) -> Kept:
    order = sorted(np.flatnonzero(seen), key=texts.__getitem__)
    codes = np.full(len(texts) + 1, np.nan, dtype=np.float32)
    codes[order] = np.arange(len(order))
    return Kept(key, replace(column, levels=[texts[code] for code in order]), codes)


def _warnings(kept: list[Kept], readers: dict[str, FeatureParser]) -> list[str]:
    notes = []
    for feature in kept:
        reader = readers[feature.staged]
        if reader.looks_like_id:
            notes.append(f'"{reader.name}" looks like an id. If it is one, list it under drop.')
        if reader.clipped:
            cells = counted(reader.clipped, "infinite or huge value")
            notes.append(f'Read {cells} in "{reader.name}" as ±{LARGEST:g}.')
        if note := reader.inference.notes.get(reader.name):
            notes.append(note)
        if alike := _alike(feature.column.levels or []):
            notes.append(
                f'"{reader.name}" has levels that look alike, kept apart: {listed(alike)}.'
            )
    return notes


def _alike(levels: list[str]) -> list[str]:
    by_key = defaultdict(list)
    for level in levels:
        by_key[fold(level).rstrip(".")].append(level)
    return [level for same in by_key.values() if len(same) > 1 for level in same]
