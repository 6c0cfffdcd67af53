"""What an executor does to one partition of a DataFrame while that is prepared."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import fs

from boostbench.datasets import limits
from boostbench.datasets.columns.labels import Labels
from boostbench.datasets.columns.parsers import check_levels
from boostbench.datasets.columns.precision import DistinctSample
from boostbench.datasets.encoding import Column, Exact, Floats, as_array, exact
from boostbench.datasets.pipeline.first_pass import ColumnArrays
from boostbench.datasets.pipeline.shuffle import Ints
from boostbench.datasets.pipeline.split import EXCLUDED, PARTS, TRAIN, draw_parts, quotas
from boostbench.datasets.prepared.schema import PartName
from boostbench.datasets.prepared.writer import PartBatch, write_parts
from boostbench.datasets.spec import Split
from boostbench.engines.worker.staging import Staging
from boostbench.errors import InputError


@dataclass
class Partition:
    number: int
    rows: int = 0
    targets: Counter[object] = field(default_factory=Counter)
    """How often each value of the target occurs, for as long as they could be classes."""
    non_empty: set[str] = field(default_factory=set)
    """The columns that have a value here."""
    first_row: int = 0
    rows_before: Ints | None = None
    """The usable rows of each class in earlier partitions."""


def write_raw(
    location: str, names: list[str], number: int, batches: Iterable[pa.RecordBatch]
) -> Partition:
    """Save the rows: a recomputed DataFrame may give other rows, or another order."""
    partition, staging = Partition(number), Staging(location)
    with ExitStack() as stack:
        for batch in filter(len, batches):
            batch = batch.rename_columns(names)
            if not partition.rows:
                path = stack.enter_context(staging.writing(f"raw/{number}"))
                sink = stack.enter_context(staging.files.open_output_stream(path, None))
                writer = stack.enter_context(pa.ipc.new_stream(sink, batch.schema))
            writer.write(batch)
            partition.rows += len(batch)
            partition.non_empty |= {name for name in names if batch[name].null_count < len(batch)}
            if len(partition.targets) <= 2 * limits.CLASSES:
                present = batch[0].filter(pc.invert(pc.is_null(batch[0], nan_is_null=True)))
                partition.targets.update(present.to_pylist())
    return partition


def read_raw(location: str, *partitions: Partition) -> Iterator[pa.RecordBatch]:
    staging = Staging(location)
    for partition in partitions:
        path = f"{staging.root}/raw/{partition.number}"
        with staging.files.open_input_stream(path, None) as file:
            yield from pa.ipc.open_stream(file)


@dataclass(frozen=True)
class PartitionPasses:
    """The passes over a partition, with what the driver has inferred so far."""

    location: str
    target: Column
    codes: tuple[pa.Array, pa.Array] | None
    """For a text target, each raw value and the provisional code that `labels` has for it."""
    labels: Labels
    weight: Column | None
    split: Split
    features: list[Column]
    """A categorical one has `levels`, which are empty until `find_levels` has found them."""
    sizes: Ints | None = None
    """The usable rows of each class."""

    def count_classes(self, partition: Partition) -> Ints:
        sizes = np.zeros(max(len(self.labels.classes), 1), np.int64)
        for batch in read_raw(self.location, partition):
            target, _, usable = self._keys(batch)
            sizes += np.bincount(self.labels.strata(target[usable]), minlength=len(sizes))
        return sizes

    def sample_values(self, partition: Partition) -> dict[str, Exact]:
        """Some distinct values of each numeric feature, and of a numeric target."""
        columns = [column for column in self.features if column.levels is None]
        if not self.labels.classes:
            columns.append(self.target)
        samples = {column.name: DistinctSample() for column in columns}
        for batch in read_raw(self.location, partition):
            for column in columns:
                raw = batch[column.name]
                samples[column.name].add(exact(raw, column.values(raw)))
        return {name: sample.values for name, sample in samples.items()}

    def find_levels(self, partition: Partition) -> list[set[str]]:
        """Each feature's levels in the training rows. A number has one if it has any value."""
        found: list[set[str]] = [set() for _ in self.features]
        for batch, parts in self._assigned(partition):
            train = batch.filter(parts == TRAIN)
            for column, levels in zip(self.features, found, strict=True):
                raw = train[column.name]
                if column.levels is not None:
                    levels.update(as_array(column.spellings(raw)).unique().drop_null().to_pylist())
                elif not levels and not np.isnan(column.values(raw)).all():
                    levels.add("")
                check_levels(column.name, len(levels))
        return found

    def write(self, partition: Partition) -> list[tuple[PartName, str, int, int]]:
        """Return each part with its file, rows, and a digest that adds up over partitions."""
        staging, digests = Staging(self.location), Counter[PartName]()
        with TemporaryDirectory() as scratch:
            writers = write_parts(self._encoded(partition, digests), Path(scratch))
            names = {part: f"{part}-{partition.number}.parquet" for part in writers}
            for part, writer in writers.items():
                with staging.writing(names[part]) as path:
                    fs.copy_files(str(writer.path), path, destination_filesystem=staging.files)
        return [(part, names[part], writers[part].rows, digests[part]) for part in writers]

    def _keys(self, batch: pa.RecordBatch) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The target, the weight, and which rows have both."""
        raw = batch[self.target.name]
        if self.codes is None:
            target = self.target.values(raw)
        else:
            distinct, numbers = self.codes
            target = numbers.take(pc.index_in(raw, distinct)).to_numpy(zero_copy_only=False)
        weight = self.weight.values(batch[self.weight.name]) if self.weight else np.ones(len(batch))
        if (bad := (weight < 0) | np.isinf(weight)).any():
            raise InputError(f"a weight cannot be {weight[bad][0]:g}.")
        return target, weight, np.isfinite(target) & np.isfinite(weight)

    def _assigned(self, partition: Partition) -> Iterator[tuple[pa.RecordBatch, Ints]]:
        """Draw the split that the same rows get on one machine."""
        assert partition.rows_before is not None
        assert self.sizes is not None
        seen = partition.rows_before.copy()
        wanted = quotas(self.sizes, self.split.test_share, self.split.valid_share)
        for batch in read_raw(self.location, partition):
            target, _, usable = self._keys(batch)
            parts, strata = np.full(len(batch), EXCLUDED), self.labels.strata(target[usable])
            parts[usable] = draw_parts(strata, seen, self.sizes, wanted, self.split.seed)
            yield batch, parts

    def _encoded(self, partition: Partition, digests: Counter[PartName]) -> Iterator[PartBatch]:
        """Yield each part's prepared rows, and add their hashes to `digests`."""
        start = partition.first_row
        for batch, parts in self._assigned(partition):
            for part, code in PARTS.items():
                if len(rows := np.flatnonzero(parts == code)):
                    target, weight, _ = self._keys(some := batch.take(rows))
                    columns: ColumnArrays = {
                        "row": rows + start,
                        "label": self.labels.encode(target),
                    }
                    if self.weight:
                        columns["weight"] = weight.astype(np.float32)
                    for index, column in enumerate(self.features):
                        columns[f"f{index}"] = column.feature(some[column.name])
                    encoded = pa.record_batch(columns)
                    hashes = pd.util.hash_pandas_object(encoded.to_pandas().fillna(np.inf), False)
                    digests[part] += int(hashes.to_numpy().sum())
                    yield part, encoded
            start += len(batch)
