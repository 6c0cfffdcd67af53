"""Which part each row belongs to: one byte a row, in a file, changed a block at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from boostbench.datasets.columns.labels import Labels
from boostbench.datasets.encoding import Floats, spell
from boostbench.datasets.names import counted
from boostbench.datasets.pipeline.first_pass import Block, Stage
from boostbench.datasets.pipeline.shuffle import Ints, ranked, shuffled
from boostbench.datasets.prepared.schema import PartName
from boostbench.datasets.spec import Split
from boostbench.errors import InputError

TRAIN, VALID, TEST, OUT = range(4)
CODES: dict[PartName, int] = {"train": TRAIN, "valid": VALID, "test": TEST}


class Assignment:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.notes: list[str] = []
        path = stage.path.with_suffix(".parts")
        # Written out first: a full disk is an error here, but a crash under a memory map.
        with path.open("wb") as file:
            for part, span in stage.spans.items():
                for start in span[:: 1 << 20]:
                    file.write(bytes([CODES[part]]) * min(1 << 20, span.stop - start))
        self._parts = np.memmap(path, dtype=np.int8, mode="r+")

    def blocks(self, *columns: str) -> Iterator[tuple[NDArray[np.int8], Block]]:
        """Yield each block's parts, which may be changed in place, and its columns."""
        for rows, block in self.stage.blocks(*columns):
            yield np.asarray(self._parts[rows]), block

    def split(self, split: Split, labels: Labels, rows: int | None) -> None:
        if split.last:
            self._hold_out_last(split.last)
        self._leave_out_unusable()
        if rows is not None:
            self._subsample(rows, split.seed)
        if split.latest:
            self._hold_out_latest(TEST)
        if split.valid == "latest":
            self._hold_out_latest(VALID)
        if split.by:
            self._cut(split)
        if split.test_share or split.valid_share:
            self._draw(
                labels.strata,
                lambda sizes: quotas(sizes, split.test_share, split.valid_share),
                split.seed,
                max(len(labels.classes), 1),
            )

    def train_on_valid_rows(self, groups: NDArray[np.bool_]) -> None:
        """Return the validation rows of the marked groups to their training rows."""
        for parts, block in self.blocks("group"):
            parts[(parts == VALID) & groups[groups_of(block)]] = TRAIN

    def _hold_out_last(self, rows: int) -> None:
        stop = self.stage.spans["train"].stop
        if rows >= stop:
            raise InputError(
                f"split: last = {rows:,} leaves none of the {stop:,} rows to train on."
            )
        self._parts[stop - rows : stop] = TEST

    def _leave_out_unusable(self) -> None:
        counts = Counter[str]()
        for parts, block in self.blocks(*self.stage.keys):
            for key, reader in self.stage.keys.items():
                empty = ~np.isfinite(block[key]) & (parts != OUT)
                counts[reader.name] += int(empty.sum())
                parts[empty] = OUT
        for name, count in (+counts).items():
            self.notes.append(f'Left out {counted(count, "row")} with no usable "{name}".')

    def _subsample(self, rows: int, seed: int) -> None:
        def surplus(sizes: Ints) -> dict[int, Ints]:
            if rows > sizes[0]:
                name = self.stage.sources["train"].name
                raise InputError(f"cannot take {rows:,} rows: {name} has {sizes[0]:,} to use.")
            return {OUT: sizes - rows}

        # Another seed than the split's, which would otherwise draw alike.
        self._draw(lambda values: np.zeros(len(values), np.int64), surplus, seed + 2**63, 1)

    def _hold_out_latest(self, code: int) -> None:
        latest = np.full(max(len(self.stage.groups.codes), 1), -np.inf)
        for parts, block in self.blocks("time", "group"):
            np.maximum.at(latest, groups_of(block)[parts == TRAIN], block["time"][parts == TRAIN])
        for parts, block in self.blocks("time", "group"):
            parts[(parts == TRAIN) & (block["time"] == latest[groups_of(block)])] = code

    def _cut(self, split: Split) -> None:
        cuts = {TEST: split.test_from, VALID: split.valid_from}
        starts = {code: self._moment(cut) for code, cut in cuts.items() if cut is not None}
        if starts.get(VALID, -np.inf) >= starts.get(TEST, np.inf):
            raise InputError("split: valid_from must come before test_from.")
        for parts, block in self.blocks("time"):
            for code, start in starts.items():
                parts[(parts == TRAIN) & (block["time"] >= start)] = code

    def _moment(self, cut: float | str) -> float:
        column = self.stage.keys["time"].column
        if column is None:
            raise InputError(f'split: column "{self.stage.roles.time}" is empty.')
        text = cut if isinstance(cut, str) else spell(cut)
        value = replace(column, decimal=".").parse(pa.array([text]))[0][0]
        if np.isnan(value):
            raise InputError(f'split: "{column.name}" holds {column.kind}s, and {text} is none.')
        return value

    def _draw(
        self,
        strata_of: Callable[[Floats], Ints],
        quotas_of: Callable[[Ints], dict[int, Ints]],
        seed: int,
        count: int,
    ) -> None:
        """Move a random quota of each stratum's training rows to other parts."""
        sizes, seen = np.zeros((2, count), dtype=np.int64)
        for parts, block in self.blocks():
            sizes += np.bincount(strata_of(block["label"][parts == TRAIN]), minlength=count)
        wanted = quotas_of(sizes)
        for parts, block in self.blocks():
            rows = np.flatnonzero(parts == TRAIN)
            strata = strata_of(block["label"][rows])
            parts[rows] = drawn(strata, seen, sizes, wanted, seed)


def drawn(strata: Ints, seen: Ints, sizes: Ints, wanted: dict[int, Ints], seed: int) -> Ints:
    """Return the part of each row of a block. `seen` counts each stratum's rows in earlier ones."""
    parts = np.full(len(strata), TRAIN)
    places = shuffled(ranked(strata, seen), sizes[strata], seed)
    for code, quota in wanted.items():
        parts[(places >= 0) & (places < quota[strata])] = code
        places -= quota[strata]
    return parts


def quotas(sizes: Ints, test: float, valid: float) -> dict[int, Ints]:
    """Return each stratum's held-out rows: at least one a part, while one is left to train on."""
    spare, result = np.maximum(sizes - 1, 0), {}
    for code, share in ((TEST, test), (VALID, valid)):
        if share:
            result[code] = np.minimum(np.maximum(np.rint(sizes * share).astype(np.int64), 1), spare)
            spare = spare - result[code]
    return result


def groups_of(block: Block) -> NDArray[np.int32]:
    return block["group"] if "group" in block else np.zeros(len(block["label"]), dtype=np.int32)
