"""Prepares a Spark DataFrame on its cluster. Only a sample and summaries reach the driver.

The rows, split and codes are those that the same table, in the same order, gets from a file.
"""

import pickle
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.ml.linalg import VectorUDT
from pyspark.sql.functions import unwrap_udt

from boostbench.datasets import limits
from boostbench.datasets.column_names import counted
from boostbench.datasets.columns.infer import Inference
from boostbench.datasets.columns.labels import TargetParser, check_precision, infer_labels
from boostbench.datasets.columns.parsers import ColumnParser, FeatureParser, check_levels
from boostbench.datasets.columns.precision import DistinctSample
from boostbench.datasets.columns.roles import Roles, assign_roles
from boostbench.datasets.encoding import Column, Encoding, ParseError
from boostbench.datasets.formats.spark_vectors import with_elements
from boostbench.datasets.pipeline.split import required_parts
from boostbench.datasets.prepared.schema import Feature, Part, PartName, Prepared, fingerprint
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.source import Source, rebatch
from boostbench.datasets.tasks import TASKS
from boostbench.datasets.vectors import VECTOR, element_names
from boostbench.engines.spark import partitions
from boostbench.engines.spark.partitions import Partition, PartitionPasses
from boostbench.engines.worker.staging import Staging, join
from boostbench.errors import InputError

NAME = "the DataFrame"


@contextmanager
def prepare_dataframe(frame: Any, spec: DataSpec, staging: str | None) -> Iterator[Prepared]:
    """The files exist until the context exits. Without `staging`, they are on this machine."""
    split = spec.split
    if spec.group_by or split.latest or split.last or split.by or split.file or split.valid_file:
        raise InputError(
            "A Spark DataFrame supports only a random split, and no group_by. Instead, write it "
            "as Parquet and give that folder as data."
        )
    unsupported = {
        "query": spec.query,
        f'task = "{spec.task}"': spec.task and TASKS[spec.task].by_query,
        "offset": spec.offset,
        "folds": spec.folds,
        "group in split": split.group,
    }
    if keys := [key for key, given in unsupported.items() if given]:
        raise InputError(
            f"A Spark DataFrame does not support {' or '.join(keys)}. Instead, write it as "
            "Parquet and give that folder as data."
        )
    with TemporaryDirectory() as folder:
        location = join(staging or folder, f"frames/{uuid.uuid4().hex}")
        try:
            yield _Preparation(frame, spec, location).run(Path(folder, "encoding.json"))
        finally:
            Staging(location).clear()


class _Preparation:
    def __init__(self, frame: Any, spec: DataSpec, location: str) -> None:
        self._frame, self._spec, self._location = frame, spec, location
        vectors = {field.name: 0 for field in frame.schema if field.dataType == VectorUDT()}
        self._vector_names = set(vectors)
        source = Source(NAME, frame.columns, self._first_vector, vectors=vectors)
        source = with_elements(source, spec, {})
        self._vectors = source.vectors
        self._roles: Roles = assign_roles(spec, source)
        self._inference = Inference(spec, frozenset({self._roles.target}), ",")
        self._notes = list(self._roles.notes)

    def run(self, encoding: Path) -> Prepared:
        self._partitions = self._save_raw()
        passes = self._with_levels(self._with_counts(self._with_knots(self._infer_columns())))
        written = self._map_partitions(passes.write)
        Staging(join(self._location, "raw")).clear()
        Encoding(passes.features, [], vectors=self._vectors).save(encoding)
        features = [Feature(name=f.name, levels=f.level_count) for f in passes.features]
        parts, digests = self._parts(written)
        return Prepared(
            fingerprint=fingerprint(passes.labels.task, features, digests),
            task=passes.labels.task,
            target=self._roles.target,
            classes=passes.labels.classes,
            features=features,
            weighted=passes.weight is not None,
            parts=parts,
            encoding=str(encoding),
            notes=list(dict.fromkeys([*self._notes, *self._inference.notes.values()])),
        )

    def _stored(self, names: list[str]) -> Any:
        """Return these columns, with each vector as the struct that Spark stores it in."""
        # By position, since Spark reads dots in a name and ignores its letter case.
        columns = self._frame.columns
        numbered = self._frame.toDF(*(f"c{index}" for index in range(len(columns))))
        chosen = {name: numbered[f"c{columns.index(name)}"] for name in names}
        return numbered.select(
            *(unwrap_udt(c) if name in self._vector_names else c for name, c in chosen.items())
        )

    def _first_vector(self, names: list[str]) -> Iterator[pa.Table]:
        for [row] in self._stored(names).toDF("vector").dropna().take(1):
            yield pa.table([pa.array([row.asDict()], VECTOR)], names)

    def _save_raw(self) -> list[Partition]:
        names = self._roles.needed
        spec, sizes, location = self._spec, self._vectors, self._location
        owners = {e: name for name, size in sizes.items() for e in element_names(name, size)}
        read = list(dict.fromkeys(owners.get(name, name) for name in names))
        used = {name: sizes[name] for name in read if name in sizes}

        def write(number: int, batches: Iterator[pa.RecordBatch]) -> Partition:
            tables = (pa.table(batch.columns, read) for batch in batches)
            source = with_elements(Source(NAME, read, lambda _: tables, vectors=used), spec, used)
            flat = (batch for table in source.read(names) for batch in table.to_batches())
            return partitions.write_raw(location, names, number, flat)

        found = _collect(self._stored(read), write)
        if not (non_empty := [partition for partition in found if partition.rows]):
            raise InputError(f"{NAME} has no rows.")
        return non_empty

    def _map_partitions(self, work: Callable[[Partition], Any]) -> list[Any]:
        small = [replace(each, targets=Counter(), non_empty=set()) for each in self._partitions]
        numbers = self._frame.sparkSession.range(len(small), numPartitions=len(small))
        return _collect(numbers, lambda number, _: work(small[number]))

    def _infer_columns(self) -> PartitionPasses:
        roles = self._roles
        tables = map(pa.table, partitions.read_raw(self._location, *self._partitions))
        self._first_block = next(rebatch(tables, limits.block_rows(len(roles.needed))))
        targets = sum((partition.targets for partition in self._partitions), Counter[object]())
        raw = pa.array(list(targets), self._first_block[roles.target].type)
        target = TargetParser(roles.target, self._inference)
        numbers = target.read(pa.chunked_array([raw]), np.array(list(targets.values()), np.int64))
        labels = infer_labels(target, self._spec)
        assert target.column is not None
        self._notes += labels.notes
        codes = (raw, pa.array(numbers)) if target.categorical else None
        features = list(filter(None, map(self._feature, roles.features)))
        return PartitionPasses(
            self._location, target.column, codes, labels, self._weight(), self._spec.split, features
        )

    def _first_values(self, name: str) -> pa.ChunkedArray:
        """The column's first block or, if that is empty, its first values."""
        if (raw := self._first_block[name]).null_count < len(raw):
            return raw
        having = (partition for partition in self._partitions if name in partition.non_empty)
        batches = partitions.read_raw(self._location, *having)
        found = (pa.chunked_array([batch[name].drop_null()]) for batch in batches)
        return next(filter(len, found), raw)

    def _weight(self) -> Column | None:
        if (name := self._roles.weight) is None:
            return None
        (parser := ColumnParser(name, self._inference)).read(self._first_values(name))
        if parser.column is None or parser.categorical:
            raise InputError(f'the weight column "{name}" holds no numbers.')
        return parser.column

    def _feature(self, name: str) -> Column | None:
        parser = FeatureParser(name, self._inference, self._roles)
        parser.feature(self._first_values(name))
        if parser.column is None or parser.drop_reason:
            self._notes.append(f'Left out "{name}": {parser.drop_reason or "it is empty"}.')
            return None
        if parser.looks_like_id:
            self._notes.append(f'"{name}" looks like an id. If it is one, list it under drop.')
        return replace(parser.column, levels=[] if parser.categorical else None)

    def _with_knots(self, passes: PartitionPasses) -> PartitionPasses:
        samples = defaultdict[str, DistinctSample](DistinctSample)
        for found in self._map_partitions(passes.sample_values):
            for name, values in found.items():
                samples[name].add(values)
        check_precision(passes.target.name, passes.labels, samples[passes.target.name])
        features = [
            replace(column, knots=self._inference.find_knots(column.name, samples[column.name]))
            for column in passes.features
        ]
        self._notes += self._inference.rescaling_notes
        return replace(passes, features=features)

    def _with_counts(self, passes: PartitionPasses) -> PartitionPasses:
        counts = self._map_partitions(passes.count_classes)
        rows, sizes = 0, np.zeros_like(counts[0])
        for partition, count in zip(self._partitions, counts, strict=True):
            partition.first_row, partition.rows_before = rows, sizes
            rows, sizes = rows + partition.rows, sizes + count
        if unusable := rows - int(sizes.sum()):
            left_out = counted(unusable, "row")
            self._notes.append(f"Left out {left_out} with no usable target or weight.")
        return replace(passes, sizes=sizes)

    def _with_levels(self, passes: PartitionPasses) -> PartitionPasses:
        features, by_partition = [], self._map_partitions(passes.find_levels)
        for column, *found in zip(passes.features, *by_partition, strict=True):
            levels = sorted(set().union(*found))
            check_levels(column.name, len(levels))
            if levels:
                features.append(column if column.levels is None else replace(column, levels=levels))
            else:
                self._notes.append(f'Left out "{column.name}": no training row has a value.')
        if not features:
            raise InputError(f"no column is left to be a feature. {' '.join(self._notes)}")
        return replace(passes, features=features)

    def _parts(self, written: list[Any]) -> tuple[dict[PartName, Part], list[int]]:
        files, rows, digests = defaultdict(list), Counter[PartName](), Counter[PartName]()
        for name, file, count, digest in chain.from_iterable(written):
            files[name].append(join(self._location, file))
            rows[name] += count
            digests[name] += digest
        names = required_parts(self._spec.split, rows)
        parts = {name: Part(files=files[name], rows=rows[name]) for name in names}
        return parts, [digests[name] % 2**64 for name in names]


def _collect(frame: Any, work: Callable[[int, Iterator[pa.RecordBatch]], Any]) -> list[Any]:
    """Run `work` on each partition, and return the results in the partitions' order."""

    def on_executor(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        assert context is not None
        try:
            result = work(context.partitionId(), batches)
        except ParseError as error:
            result = InputError(f'column "{error.column.name}": {error.problem}.')
        except InputError as error:
            result = error
        for _ in batches:
            pass
        yield pa.record_batch({"result": [pickle.dumps(result)]})

    rows = frame.mapInArrow(on_executor, "result binary").collect()
    results = [pickle.loads(row[0]) for row in rows]
    for result in results:
        if isinstance(result, InputError):
            raise result
    return results
