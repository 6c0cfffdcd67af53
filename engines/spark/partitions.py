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
from boostbench.datasets.columns.precision import DistinctSample
from boostbench.datasets.encoding import Column, Exact, Floats, exact, plain
from boostbench.datasets.pipeline.first_pass import Block
from boostbench.datasets.pipeline.shuffle import Ints
from boostbench.datasets.pipeline.split import CODES, OUT, TRAIN, drawn, quotas
from boostbench.datasets.prepared.schema import PartName
from boostbench.datasets.prepared.writer import PartWriter
from boostbench.datasets.spec import Split
from boostbench.engines.worker.staging import Staging
from boostbench.errors import InputError


@dataclass
class Partition:
    number: int
    rows: int = 0
    targets: Counter[object] = field(default_factory=Counter)
    """How often each value of the target occurs, for as long as they could be classes."""
    filled: set[str] = field(default_factory=set)
    """The columns that have a value here."""
    first_row: int = 0
    before: Ints | None = None
    """The usable rows of each class in earlier partitions."""


def keep(
    location: str, names: list[str], number: int, batches: Iterable[pa.RecordBatch]
) -> Partition:
    """Write the rows down: computed again, a DataFrame may give others, or in another order."""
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
            partition.filled |= {name for name in names if batch[name].null_count < len(batch)}
            if len(partition.targets) <= 2 * limits.CLASSES:
                present = batch[0].filter(pc.invert(pc.is_null(batch[0], nan_is_null=True)))
                partition.targets.update(present.to_pylist())
    return partition


def kept(location: str, partition: Partition) -> Iterator[pa.RecordBatch]:
    staging = Staging(location)
    with staging.files.open_input_stream(f"{staging.root}/raw/{partition.number}", None) as file:
        yield from pa.ipc.open_stream(file)


@dataclass(frozen=True)
class Plan:
    """What the driver has settled so far. Its public methods are the passes over a partition."""

    location: str
    target: Column
    codes: tuple[pa.Array, pa.Array] | None
    """For a target of words, each raw value and the number that `labels` knows it by."""
    labels: Labels
    weight: Column | None
    split: Split
    features: list[Column]
    """A categorical one has `levels`, which are empty until `survey` has found them."""
    sizes: Ints | None = None
    """The usable rows of each class."""

    def count(self, partition: Partition) -> Ints:
        sizes = np.zeros(max(len(self.labels.classes), 1), np.int64)
        for batch in kept(self.location, partition):
            target, _, usable = self._keys(batch)
            sizes += np.bincount(self.labels.strata(target[usable]), minlength=len(sizes))
        return sizes

    def sample(self, partition: Partition) -> dict[str, Exact]:
        """Some distinct values of each feature of numbers, and of a regression's target."""
        columns = [column for column in self.features if column.levels is None]
        if self.labels.task == "regression":
            columns.append(self.target)
        samples = {column.name: DistinctSample() for column in columns}
        for batch in kept(self.location, partition):
            for column in columns:
                cells = batch[column.name]
                samples[column.name].add(exact(cells, column.values(cells)))
        return {name: sample.values for name, sample in samples.items()}

    def survey(self, partition: Partition) -> list[set[str]]:
        """Each feature's levels in the training rows. A number has one if it has any value."""
        found: list[set[str]] = [set() for _ in self.features]
        for batch, parts in self._assigned(partition):
            train = batch.filter(parts == TRAIN)
            for column, levels in zip(self.features, found, strict=True):
                cells = train[column.name]
                if column.levels is not None:
                    levels.update(plain(column.spellings(cells)).unique().drop_null().to_pylist())
                elif not levels and not np.isnan(column.values(cells)).all():
                    levels.add("")
                check_levels(column, levels)
        return found

    def write(self, partition: Partition) -> dict[PartName, tuple[int, int]]:
        """Return each part's rows, and a digest that can be summed over the partitions."""
        staging, digests = Staging(self.location), Counter[PartName]()
        writers: dict[PartName, PartWriter] = {}
        with TemporaryDirectory() as scratch:
            with ExitStack() as stack:
                for part, batch in self._encoded(partition):
                    if part not in writers:
                        writer = PartWriter(Path(scratch, part), batch.schema)
                        writers[part] = stack.enter_context(writer)
                    writers[part].write(batch)
                    hashes = pd.util.hash_pandas_object(batch.to_pandas().fillna(np.inf), False)
                    digests[part] += int(hashes.to_numpy().sum())
            for part, writer in writers.items():
                with staging.writing(file_name(part, partition)) as path:
                    fs.copy_files(str(writer.path), path, destination_filesystem=staging.files)
        return {part: (writer.rows, digests[part]) for part, writer in writers.items()}

    def _keys(self, batch: pa.RecordBatch) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The target, the weight, and which rows have both."""
        cells = batch[self.target.name]
        if self.codes is None:
            target = self.target.values(cells)
        else:
            raw, numbers = self.codes
            target = numbers.take(pc.index_in(cells, raw)).to_numpy(zero_copy_only=False)
        weight = self.weight.values(batch[self.weight.name]) if self.weight else np.ones(len(batch))
        if (bad := (weight < 0) | np.isinf(weight)).any():
            raise InputError(f"a weight cannot be {weight[bad][0]:g}.")
        return target, weight, np.isfinite(target) & np.isfinite(weight)

    def _assigned(self, partition: Partition) -> Iterator[tuple[pa.RecordBatch, Ints]]:
        """Draw the split that the same rows get on one machine."""
        assert partition.before is not None
        assert self.sizes is not None
        seen = partition.before.copy()
        wanted = quotas(self.sizes, self.split.test_share, self.split.valid_share)
        for batch in kept(self.location, partition):
            target, _, usable = self._keys(batch)
            parts, strata = np.full(len(batch), OUT), self.labels.strata(target[usable])
            parts[usable] = drawn(strata, seen, self.sizes, wanted, self.split.seed)
            yield batch, parts

    def _encoded(self, partition: Partition) -> Iterator[tuple[PartName, pa.RecordBatch]]:
        start = partition.first_row
        for batch, parts in self._assigned(partition):
            for part, code in CODES.items():
                if len(rows := np.flatnonzero(parts == code)):
                    target, weight, _ = self._keys(some := batch.take(rows))
                    columns: Block = {"row": rows + start, "label": self.labels.of(target)}
                    if self.weight:
                        columns["weight"] = weight.astype(np.float32)
                    for index, column in enumerate(self.features):
                        columns[f"f{index}"] = column.feature(some[column.name])
                    yield part, pa.record_batch(columns)
            start += len(batch)


def file_name(part: PartName, partition: Partition) -> str:
    return f"{part}-{partition.number}.parquet"


def check_levels(column: Column, levels: set[str]) -> None:
    if len(levels) > limits.LEVELS:
        raise InputError(
            f'column "{column.name}" has over {limits.LEVELS:,} levels. List it under drop.'
        )
