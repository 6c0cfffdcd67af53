"""Writing a part as Parquet that costs the engines as little as possible to read."""

import hashlib
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from boostbench.datasets import limits
from boostbench.datasets.prepared.schema import Part


class PartWriter:
    """Writes row groups of one size, and hashes the rows however they are handed over."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self.rows = path, 0
        self._schema = pa.schema(field.with_nullable(False) for field in schema)
        self._writer = pq.ParquetWriter(
            path, self._schema, compression="none", use_dictionary=False, write_statistics=False
        )
        self._group_rows = limits.block_rows(len(schema))
        self._held = self._schema.empty_table()
        self._digests = [hashlib.sha256() for _ in schema]

    def write(self, batch: pa.RecordBatch) -> None:
        if not len(batch):
            return
        for digest, cells in zip(self._digests, batch.columns, strict=True):
            values = cells.to_numpy()
            # NaN has many bit patterns, and processors differ in the one that they make.
            if values.dtype == np.float32 and (missing := np.isnan(values)).any():
                values = np.where(missing, np.float32(np.nan), values)
            digest.update(values.data)
        self.rows += len(batch)
        table = pa.Table.from_arrays(batch.columns, schema=self._schema)
        self._held = pa.concat_tables([self._held, table])
        if whole := len(self._held) // self._group_rows * self._group_rows:
            self._writer.write_table(self._held.slice(0, whole), self._group_rows)
            self._held = self._held.slice(whole)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        with self._writer:
            if error is None and len(self._held):
                self._writer.write_table(self._held)

    @property
    def part(self) -> Part:
        return Part(files=[str(self.path)], rows=self.rows)

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(digest.digest() for digest in self._digests)).hexdigest()
