"""Each group's rows as one range in each part."""

import errno
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from boostbench.datasets import limits
from boostbench.datasets.column_names import counted
from boostbench.datasets.columns.labels import Labels
from boostbench.datasets.pipeline.split import EXCLUDED, PARTS, TRAIN, PartAssignment, groups_of
from boostbench.datasets.prepared.schema import Group, PartName


class GroupCounts:
    """How many rows each group has in each part. Without groups, all rows are one."""

    def __init__(self, assignment: PartAssignment, labels: Labels) -> None:
        self.assignment, self.names = assignment, list(assignment.scratch.groups.codes)
        count = max(len(self.names), 1)
        self.sizes = np.zeros((EXCLUDED + 1, count), dtype=np.int64)
        self._lowest, self._highest = np.full(count, np.inf), np.full(count, -np.inf)
        for parts, block in assignment.blocks("group"):
            groups, train = groups_of(block), np.flatnonzero(parts == TRAIN)
            # NumPy is several times as fast with one index as with two.
            np.add.at(self.sizes.reshape(-1), parts.astype(np.intp) * count + groups, 1)
            groups, label = groups.take(train), labels.encode(block["label"].take(train))
            np.minimum.at(self._lowest, groups, label)
            np.maximum.at(self._highest, groups, label)
        one_class = (self._lowest == self._highest) & bool(labels.classes)
        self.untrainable = (self.sizes[TRAIN] == 0) | one_class
        present = np.flatnonzero(self.sizes[:EXCLUDED, : len(self.names)].sum(axis=0))
        self.order = sorted(present.tolist(), key=self.names.__getitem__)

    @property
    def part_sizes(self) -> dict[PartName, int]:
        return {part: int(self.sizes[code].sum()) for part, code in PARTS.items()}

    def leave_out_untrainable(self) -> list[str]:
        """Exclude the rows of groups that cannot be trained, and return a note on them."""
        if not (skipped := int(self.untrainable[self.order].sum())):
            return []
        for parts, block in self.assignment.blocks("group"):
            parts[self.untrainable[block["group"]]] = EXCLUDED
        rows = counted(int(self.sizes[:EXCLUDED, self.untrainable].sum()), "row")
        self.sizes[:, self.untrainable] = 0
        groups = counted(skipped, "group")
        return [f"Left out {groups} ({rows}) with no training rows, or one class."]

    def indices(self) -> NDArray[np.int32]:
        """Return the final index of each provisional code."""
        indices = np.zeros(len(self.names), dtype=np.int32)
        indices[self.order] = np.arange(len(self.order))
        return indices

    def groups(self, parts: list[PartName]) -> list[Group]:
        stops = np.cumsum(self.sizes[:, self.order], axis=1)
        starts = stops - self.sizes[:, self.order]
        return [
            Group(
                name=self.names[code],
                spans={p: (int(starts[PARTS[p], i]), int(stops[PARTS[p], i])) for p in parts},
                skipped=self._reason(code),
            )
            for i, code in enumerate(self.order)
        ]

    def _reason(self, code: int) -> str | None:
        if not self.untrainable[code]:
            return None
        empty = np.isinf(self._lowest[code])
        return "it has no training rows" if empty else "its training rows are all of one class"


def sort_rows(path: Path) -> Iterator[pa.RecordBatch]:
    """Yield a Parquet file's rows by group and then by query, sorted on disk if needed."""
    import duckdb

    settings = {"memory_limit": "1GB", "threads": "2", "temp_directory": str(path.parent / "sort")}
    with duckdb.connect(config={**settings}) as connection, pq.ParquetFile(path) as file:
        connection.execute("SET enable_progress_bar = false")
        schema = file.schema_arrow
        rows = pa.RecordBatchReader.from_batches(schema, file.iter_batches(8192))
        keys = [f'"{name}"' for name in ("group", "query", "row") if name in schema.names]
        try:
            ordered = connection.from_arrow(rows).order(", ".join(keys))
            yield from ordered.to_arrow_reader(limits.block_rows(len(schema)))
        except duckdb.IOException as error:
            code = errno.ENOSPC if "space" in str(error) else errno.EIO
            raise OSError(code, str(error)) from None
