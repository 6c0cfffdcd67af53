"""Which part each row belongs to: one byte a row, in a file, changed a block at a time."""

import copy
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from boostbench.datasets.column_names import counted
from boostbench.datasets.columns.labels import Labels
from boostbench.datasets.encoding import to_text
from boostbench.datasets.pipeline.entities import Entities
from boostbench.datasets.pipeline.first_pass import ColumnArrays, ScratchFile
from boostbench.datasets.pipeline.shuffle import Ints, index_in_stratum, permute
from boostbench.datasets.prepared.schema import PartName
from boostbench.datasets.spec import Split
from boostbench.errors import InputError

TRAIN, VALID, TEST, EXCLUDED = range(4)
PARTS: dict[PartName, int] = {"train": TRAIN, "valid": VALID, "test": TEST}
PART_WORDS = {"train": "training", "valid": "validation", "test": "test"}
Quotas = dict[int, Ints]
"""For each part, how many rows it gets from each stratum."""


class PartAssignment:
    def __init__(self, scratch: ScratchFile) -> None:
        self.scratch = scratch
        self.notes: list[str] = []
        path = scratch.path.with_suffix(".parts")
        # Written out first: a full disk is an error here, but a crash under a memory map.
        with path.open("wb") as file:
            for part, span in scratch.spans.items():
                for start in span[:: 1 << 20]:
                    file.write(bytes([PARTS[part]]) * min(1 << 20, span.stop - start))
        self._path, self._parts = path, np.memmap(path, dtype=np.int8, mode="r+")
        self.queries = Entities(scratch, "query") if "query" in scratch.keys else None
        self.entities = Entities(scratch, "entity") if "entity" in scratch.keys else None
        self.units = self.queries if self.entities is None else self.entities
        """What a random split draws, if not single rows."""

    def copy(self, name: str) -> Self:
        other = copy.copy(self)
        other._path = shutil.copyfile(self._path, self._path.with_name(f"{name}.parts"))
        other._parts = np.memmap(other._path, dtype=np.int8, mode="r+")
        return other

    def counted(self, count: int) -> str:
        """Name a number of the units that a random split draws."""
        if self.units is None:
            return counted(count, "row")
        return f'{counted(count, "value")} of "{self.units.name}"'

    def blocks(self, *columns: str) -> Iterator[tuple[NDArray[np.int8], ColumnArrays]]:
        """Yield each block's parts, which may be changed in place, and its columns."""
        for rows, block in self.scratch.blocks(*columns):
            yield np.asarray(self._parts[rows]), block

    def choose_rows(self, split: Split, labels: Labels, rows: int | None) -> None:
        """Leave out the unusable rows and, with `rows`, all but that many of the others."""
        if split.last:
            self._hold_out_last(split.last)
        self._leave_out_unusable()
        if split.last:
            self._keep_queries_whole()
        if rows is not None:
            self._subsample(labels, rows, split.seed)

    def split(self, split: Split, labels: Labels) -> None:
        if split.latest:
            self._hold_out_latest(TEST)
        if split.valid == "latest":
            self._hold_out_latest(VALID)
        if split.by:
            self._apply_cutoffs(split)
        if split.test_share or split.valid_share:
            held_out = partial(quotas, test=split.test_share, valid=split.valid_share)
            self.draw(labels, held_out, split.seed)

    def draw(self, labels: Labels, quotas_of: Callable[[Ints], Quotas], seed: int) -> None:
        """Move a random quota of each stratum's training rows, or units, to other parts."""
        if self.units is None:
            self._draw_rows(labels, quotas_of, seed)
            return
        strata = self._unit_strata(labels, self.units)
        present = strata >= 0
        sizes = np.bincount(strata[present], minlength=max(len(labels.classes), 1))
        wanted = quotas_of(sizes)
        if not all(quota.any() for quota in wanted.values()):
            raise InputError(f"{self.counted(sizes.sum())} cannot fill every part of the split.")
        drawn = np.full(len(strata), TRAIN, np.int8)
        drawn[present] = draw_parts(strata[present], np.zeros_like(sizes), sizes, wanted, seed)
        self._move(self.units, drawn)

    def stratum_sizes(self, labels: Labels, units: Entities | None) -> Ints:
        """Count the training rows of each stratum, or these units."""
        count = max(len(labels.classes), 1)
        if units is not None:
            return np.bincount(self._unit_strata(labels, units) + 1, minlength=count + 1)[1:]
        sizes = np.zeros(count, dtype=np.int64)
        for parts, block in self.blocks():
            sizes += np.bincount(labels.strata(block["label"][parts == TRAIN]), minlength=count)
        return sizes

    def train_on_valid_rows(self, groups: NDArray[np.bool_]) -> None:
        """Return the validation rows of the marked groups to their training rows."""
        for parts, block in self.blocks("group"):
            parts[(parts == VALID) & groups[groups_of(block)]] = TRAIN

    def _hold_out_last(self, rows: int) -> None:
        stop = self.scratch.spans["train"].stop
        if rows >= stop:
            raise InputError(f"split: last = {rows:,} leaves none of {stop:,} rows to train on.")
        self._parts[stop - rows : stop] = TEST

    def _leave_out_unusable(self) -> None:
        counts = Counter[str]()
        for parts, block in self.blocks(*self.scratch.keys):
            for key, parser in self.scratch.keys.items():
                empty = ~np.isfinite(block[key]) & (parts != EXCLUDED)
                counts[parser.name] += int(empty.sum())
                parts[empty] = EXCLUDED
        for name, count in (+counts).items():
            if count == self.scratch.rows:
                raise InputError(f'"{name}" has no usable value in any row.')
            self.notes.append(f'Left out {counted(count, "row")} with no usable "{name}".')

    def _subsample(self, labels: Labels, rows: int, seed: int) -> None:
        def surplus(sizes: Ints) -> Quotas:
            if rows > sizes[0]:
                name = self.scratch.sources["train"].name
                raise InputError(f"cannot take {rows:,} rows: {name} has {sizes[0]:,} usable rows.")
            return {EXCLUDED: sizes - rows}

        # Unstratified, and with another seed than the split's, so that the draws are independent.
        labels, seed = replace(labels, classes=[], index={}), seed + 2**63
        if self.queries is None:
            self._draw_rows(labels, surplus, seed)
            return
        sizes = np.zeros(len(self.queries), np.int64)
        for parts, block in self.blocks("query"):
            np.add.at(sizes, self.queries.of(block)[parts == TRAIN], 1)
        surplus(sizes.sum(keepdims=True))
        order = permute(np.arange(len(sizes)), np.full(len(sizes), len(sizes)), seed)
        kept = order[: np.searchsorted(np.cumsum(sizes[order]), rows) + 1]
        drawn = np.full(len(sizes), EXCLUDED, np.int8)
        drawn[kept] = TRAIN
        self._move(self.queries, drawn)
        if (taken := sizes[kept].sum()) != rows:
            self.notes.append(f"Took {taken:,} rows, not {rows:,}, so that each query is whole.")

    def _hold_out_latest(self, code: int) -> None:
        latest = np.full(max(len(self.scratch.groups.codes), 1), -np.inf)
        for parts, block in self.blocks("time", "group"):
            np.maximum.at(latest, groups_of(block)[parts == TRAIN], block["time"][parts == TRAIN])
        for parts, block in self.blocks("time", "group"):
            parts[(parts == TRAIN) & (block["time"] == latest[groups_of(block)])] = code
        self._keep_queries_whole()

    def _apply_cutoffs(self, split: Split) -> None:
        cuts = {TEST: split.test_from, VALID: split.valid_from}
        starts = {code: self._parse_cutoff(cut) for code, cut in cuts.items() if cut is not None}
        if starts.get(VALID, -np.inf) >= starts.get(TEST, np.inf):
            raise InputError("split: valid_from must come before test_from.")
        for parts, block in self.blocks("time"):
            for code, start in starts.items():
                parts[(parts == TRAIN) & (block["time"] >= start)] = code
        self._keep_queries_whole()

    def _parse_cutoff(self, cut: float | str) -> float:
        column = self.scratch.keys["time"].column
        if column is None:
            raise InputError(f'split: column "{self.scratch.roles.time}" is empty.')
        text = cut if isinstance(cut, str) else to_text(cut)
        value = replace(column, decimal=".").parse(pa.array([text]))[0][0]
        if np.isnan(value):
            raise InputError(f'split: "{column.name}" holds {column.kind}s, and {text} is not one.')
        return value

    def _keep_queries_whole(self) -> None:
        """Put each query in the latest part that any of its rows is in."""
        if self.queries is None:
            return
        latest, moved = np.full(len(self.queries), TRAIN, np.int8), 0
        for parts, block in self.blocks("query"):
            used = parts != EXCLUDED
            np.maximum.at(latest, self.queries.of(block)[used], parts[used])
        for parts, block in self.blocks("query"):
            whole = np.maximum(parts, latest[self.queries.of(block)])
            moved += int(np.count_nonzero(whole != parts))
            parts[:] = whole
        if moved:
            self.notes.append(
                f"Held out {counted(moved, 'more row')}, so that each query is whole."
            )

    def _unit_strata(self, labels: Labels, units: Entities) -> Ints:
        """Return the rarest class in each unit's training rows, or -1 if it has none."""
        commonest_first = np.argsort(-self.stratum_sizes(labels, None), kind="stable")
        rarity, rarest = np.argsort(commonest_first), np.full(len(units), -1)
        for parts, block in self.blocks(units.key):
            train = parts == TRAIN
            strata = labels.strata(block["label"][train])
            np.maximum.at(rarest, units.of(block)[train], rarity[strata])
        return np.append(commonest_first, -1)[rarest]

    def _move(self, units: Entities, drawn: NDArray[np.int8]) -> None:
        """Give each training row the part that its unit has drawn."""
        for parts, block in self.blocks(units.key):
            train = parts == TRAIN
            parts[train] = drawn[units.of(block)[train]]

    def _draw_rows(self, labels: Labels, quotas_of: Callable[[Ints], Quotas], seed: int) -> None:
        sizes = self.stratum_sizes(labels, None)
        seen, wanted = np.zeros_like(sizes), quotas_of(sizes)
        for parts, block in self.blocks():
            rows = np.flatnonzero(parts == TRAIN)
            strata = labels.strata(block["label"][rows])
            parts[rows] = draw_parts(strata, seen, sizes, wanted, seed)


def required_parts(split: Split, rows: Mapping[PartName, int]) -> list[PartName]:
    """Return the parts that the split asks for, having checked that each has rows."""
    wanted = {"train": True, "valid": split.has_valid, "test": split.test != 0}
    parts = [part for part in PARTS if wanted[part]]
    for part in parts:
        if not rows[part]:
            raise InputError(f"the split leaves no {PART_WORDS[part]} rows.")
    return parts


def draw_parts(strata: Ints, seen: Ints, sizes: Ints, wanted: Quotas, seed: int) -> Ints:
    """Return the part of each row of a block. `seen` counts each stratum's rows in earlier ones."""
    parts = np.full(len(strata), TRAIN)
    places = permute(index_in_stratum(strata, seen), sizes[strata], seed)
    for code, quota in wanted.items():
        parts[(places >= 0) & (places < quota[strata])] = code
        places -= quota[strata]
    return parts


def quotas(sizes: Ints, test: float, valid: float) -> Quotas:
    """Return each stratum's held-out rows: at least one a part, while one is left to train on."""
    spare, result = np.maximum(sizes - 1, 0), {}
    for code, share in ((TEST, test), (VALID, valid)):
        if share:
            result[code] = np.minimum(np.maximum(np.rint(sizes * share).astype(np.int64), 1), spare)
            spare = spare - result[code]
    return result


def groups_of(block: ColumnArrays) -> NDArray[np.int32]:
    return block["group"] if "group" in block else np.zeros(len(block["label"]), dtype=np.int32)
