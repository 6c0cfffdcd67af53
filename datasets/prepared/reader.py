"""Reads a range of prepared rows as Arrow, into the arrays that the libraries take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from boostbench.datasets.prepared.schema import PartName, Prepared

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class Rows:
    features: Matrix
    label: NDArray[np.float32]
    weight: NDArray[np.float32] | None
    row: NDArray[np.int64]
    """Each row's position in the source."""

    def __len__(self) -> int:
        return len(self.row)

    def take(self, which: NDArray[np.int64]) -> "Rows":
        weight = None if self.weight is None else self.weight[which]
        return Rows(self.features[which], self.label[which], weight, self.row[which])

    @classmethod
    def empty(cls, data: Prepared, rows: int) -> Self:
        return cls(
            np.empty((rows, len(data.features)), np.float32),
            np.empty(rows, np.float32),
            np.empty(rows, np.float32) if data.weighted else None,
            np.empty(rows, np.int64),
        )

    @classmethod
    def of(cls, data: Prepared, pieces: Sequence[pa.RecordBatch]) -> Self:
        rows, at = cls.empty(data, sum(len(piece) for piece in pieces)), 0
        for piece in pieces:
            at = rows.fill(at, piece, data.columns)
        return rows

    def fill(self, at: int, piece: pa.RecordBatch, columns: list[str]) -> int:
        """Copy a batch in from position `at`, and return the position after it."""
        here = slice(at, at + len(piece))
        by_column = [np.asarray(piece[name]) for name in columns]
        # Turned a block at a time, so that the block stays in the processor's cache.
        block = max(256, 2**16 // len(columns))
        for start in range(0, len(piece), block):
            part = slice(start, start + block)
            self.features[here][part] = np.array([column[part] for column in by_column]).T
        self.label[here] = piece["label"]
        self.row[here] = piece["row"]
        if self.weight is not None:
            self.weight[here] = piece["weight"]
        return here.stop


class PartReader:
    """Touches only the row groups that a range overlaps."""

    def __init__(self, data: Prepared, part: PartName, threads: int = 1) -> None:
        self._data = data
        self._threads = threads
        self._groups: list[tuple[range, pq.ParquetFile, int]] = []
        at = 0
        for uri in data.parts[part].files if part in data.parts else []:
            file = pq.ParquetFile(uri)
            for index in range(file.num_row_groups):
                rows = file.metadata.row_group(index).num_rows
                self._groups.append((range(at, at + rows), file, index))
                at += rows
        # Small models that follow each other mostly lie in the same row group.
        self._last: tuple[range, pa.Table] | None = None

    @property
    def row_groups(self) -> int:
        return len(self._groups)

    def batches(self, span: range) -> Iterator[pa.RecordBatch]:
        for held, file, index in self._groups:
            start, stop = max(span.start, held.start), min(span.stop, held.stop)
            if start >= stop:
                continue
            if self._last is None or self._last[0] != held:
                self._last = held, file.read_row_group(index, use_threads=self._threads > 1)
            yield from self._last[1].slice(start - held.start, stop - start).to_batches()

    def column(self, name: str) -> NDArray[Any]:
        """One column of the whole part."""
        return np.concatenate(list(self.pieces(name)))

    def pieces(self, name: str) -> Iterator[NDArray[Any]]:
        """One column, a row group at a time."""
        for _, file, index in self._groups:
            yield file.read_row_group(index, [name], use_threads=False)[name].to_numpy()

    def every(self, step: int, span: range) -> Rows:
        """Those rows of a range whose position is a multiple of `step`."""
        pieces, at = [], span.start
        for piece in self.batches(span):
            pieces.append(piece.take(np.arange(-at % step, len(piece), step)))
            at += len(piece)
        return Rows.of(self._data, pieces)

    def read(self, span: range) -> Rows:
        rows, at = Rows.empty(self._data, len(span)), 0
        for piece in self.batches(span):
            at = rows.fill(at, piece, self._data.columns)
        if at != len(span):
            raise OSError(f"The prepared data holds {at} of the {len(span)} rows expected.")
        return rows


def shard(rows: int, rank: int, world: int) -> range:
    """The contiguous rows of one rank. Shares differ by one row at most."""
    return range(rows * rank // world, rows * (rank + 1) // world)
