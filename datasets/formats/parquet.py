"""Parquet files."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from boostbench.datasets import limits
from boostbench.datasets.encoding import as_array
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.files import File
from boostbench.datasets.storage.source import Source


def open_parquet(files: list[File], spec: DataSpec) -> Iterator[Source]:
    for file in files:
        with file.reading(), file.system.open_input_file(file.path) as stream:
            names = pq.read_schema(stream).names
        yield Source(file.name, names, partial(_read, file))


def _read(file: File, columns: list[str]) -> Iterator[pa.Table]:
    with file.reading(), file.system.open_input_file(file.path) as stream:
        # Buffered, so that a huge row group is not held whole.
        buffer = max(8 << 10, min(1 << 20, (64 << 20) // len(columns)))
        reader = pq.ParquetFile(stream, buffer_size=buffer, pre_buffer=False)
        for batch in reader.iter_batches(limits.block_rows(len(columns)), columns=columns):
            yield pa.table([as_array(batch[name]) for name in columns], columns)
