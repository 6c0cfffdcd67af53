"""Prepares a Spark DataFrame on its cluster. Only a sample and summaries reach the driver.

The rows, split and codes are those that the same table, in the same order, gets from a file.
"""

import pickle
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from boostbench.datasets import limits
from boostbench.datasets.columns.infer import Inference
from boostbench.datasets.columns.labels import TargetParser, check_precision, decide_labels
from boostbench.datasets.columns.parsers import ColumnParser, FeatureParser
from boostbench.datasets.columns.precision import DistinctSample
from boostbench.datasets.columns.roles import Roles, assign_roles
from boostbench.datasets.encoding import Column, Encoding, Unreadable
from boostbench.datasets.names import counted
from boostbench.datasets.prepared.schema import Feature, Part, PartName, Prepared, fingerprint
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.source import Source, in_blocks
from boostbench.engines.spark import partitions
from boostbench.engines.spark.partitions import Partition, Plan
from boostbench.engines.worker.staging import Staging, join
from boostbench.errors import InputError

NAME = "the DataFrame"


@contextmanager
def prepared(frame: Any, spec: DataSpec, staging: str | None) -> Iterator[Prepared]:
    """The files last as long as the block. Without `staging`, they lie on this machine."""
    split = spec.split
    if spec.group_by or split.latest or split.last or split.by or split.file or split.valid_file:
        raise InputError(
            "A Spark DataFrame takes a random split and no group_by. For more, write it as "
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
        if twice := [name for name, count in Counter(frame.columns).items() if count > 1]:
            raise InputError(f'{NAME} has two columns called "{twice[0]}".')
        self._roles: Roles = assign_roles(spec, Source(NAME, frame.columns, lambda _: iter(())))
        self._inference = Inference(spec, frozenset({self._roles.target}), ",")
        self._notes = list(self._roles.notes)

    def run(self, encoding: Path) -> Prepared:
        self._partitions = self._keep()
        plan = self._surveyed(self._counted(self._rescaled(self._planned())))
        written = self._each(plan.write)
        Staging(join(self._location, "raw")).clear()
        Encoding(plan.features, []).save(encoding)
        features = [Feature(name=f.name, levels=f.level_count) for f in plan.features]
        parts, digests = self._parts(written)
        return Prepared(
            fingerprint=fingerprint(plan.labels.task, features, digests),
            task=plan.labels.task,
            target=self._roles.target,
            classes=plan.labels.classes,
            features=features,
            weighted=plan.weight is not None,
            parts=parts,
            encoding=str(encoding),
            notes=list(dict.fromkeys([*self._notes, *self._inference.notes.values()])),
        )

    def _keep(self) -> list[Partition]:
        names, columns = self._roles.needed, self._frame.columns
        # By position, since Spark reads dots in a name and ignores its letter case.
        numbered = self._frame.toDF(*(f"c{index}" for index in range(len(columns))))
        chosen = numbered.select(*(f"c{columns.index(name)}" for name in names))
        found = _gather(chosen, partial(partitions.keep, self._location, names))
        if not (filled := [partition for partition in found if partition.rows]):
            raise InputError(f"{NAME} has no rows.")
        return filled

    def _each(self, work: Callable[[Partition], Any]) -> list[Any]:
        bare = [replace(each, targets=Counter(), filled=set()) for each in self._partitions]
        numbers = self._frame.sparkSession.range(len(bare), numPartitions=len(bare))
        return _gather(numbers, lambda number, _: work(bare[number]))

    def _planned(self) -> Plan:
        roles = self._roles
        batches = chain.from_iterable(partitions.kept(self._location, p) for p in self._partitions)
        tables = (pa.table(batch) for batch in batches)
        self._sample = next(in_blocks(tables, limits.block_rows(len(roles.needed))))
        targets = sum((partition.targets for partition in self._partitions), Counter[object]())
        raw = pa.array(list(targets), self._sample[roles.target].type)
        target = TargetParser(roles.target, self._inference)
        numbers = target.read(pa.chunked_array([raw]), np.array(list(targets.values()), np.int64))
        labels = decide_labels(target, self._spec)
        assert target.column is not None
        self._notes += labels.notes
        codes = (raw, pa.array(numbers)) if target.categorical else None
        features = list(filter(None, map(self._feature, roles.features)))
        return Plan(
            self._location, target.column, codes, labels, self._weight(), self._spec.split, features
        )

    def _cells(self, name: str) -> pa.ChunkedArray:
        """The column's first block or, if that is empty, its first values."""
        if (cells := self._sample[name]).null_count < len(cells):
            return cells
        holders = (partition for partition in self._partitions if name in partition.filled)
        batches = chain.from_iterable(partitions.kept(self._location, p) for p in holders)
        found = (pa.chunked_array([batch[name].drop_null()]) for batch in batches)
        return next(filter(len, found), cells)

    def _weight(self) -> Column | None:
        if (name := self._roles.weight) is None:
            return None
        (reader := ColumnParser(name, self._inference)).read(self._cells(name))
        if reader.column is None or reader.categorical:
            raise InputError(f'the weight column "{name}" holds no numbers.')
        return reader.column

    def _feature(self, name: str) -> Column | None:
        categorical, insisted = name in self._roles.categorical, name in self._roles.insisted
        reader = FeatureParser(name, self._inference, categorical=categorical, insisted=insisted)
        reader.feature(self._cells(name))
        if reader.column is None or reader.left_out:
            self._notes.append(f'Left out "{name}": {reader.left_out or "it is empty"}.')
            return None
        if reader.looks_like_id:
            self._notes.append(f'"{name}" looks like an id. If it is one, list it under drop.')
        return replace(reader.column, levels=[] if reader.categorical else None)

    def _rescaled(self, plan: Plan) -> Plan:
        samples = defaultdict[str, DistinctSample](DistinctSample)
        for found in self._each(plan.sample):
            for name, values in found.items():
                samples[name].add(values)
        check_precision(plan.target.name, plan.labels, samples[plan.target.name])
        features = [
            replace(column, knots=self._inference.rescale(column.name, samples[column.name]))
            for column in plan.features
        ]
        self._notes += self._inference.rescaling_notes
        return replace(plan, features=features)

    def _counted(self, plan: Plan) -> Plan:
        counts = self._each(plan.count)
        rows, sizes = 0, np.zeros_like(counts[0])
        for partition, count in zip(self._partitions, counts, strict=True):
            partition.first_row, partition.before = rows, sizes
            rows, sizes = rows + partition.rows, sizes + count
        if unusable := rows - int(sizes.sum()):
            self._notes.append(
                f"Left out {counted(unusable, 'row')} with no usable target or weight."
            )
        return replace(plan, sizes=sizes)

    def _surveyed(self, plan: Plan) -> Plan:
        features = []
        for column, *found in zip(plan.features, *self._each(plan.survey), strict=True):
            partitions.check_levels(column, levels := set().union(*found))
            if not levels:
                self._notes.append(f'Left out "{column.name}": no training row has a value.')
            else:
                features.append(
                    column if column.levels is None else replace(column, levels=sorted(levels))
                )
        if not features:
            raise InputError(f"no column is left to be a feature. {' '.join(self._notes)}")
        return replace(plan, features=features)

    def _parts(self, written: list[Any]) -> tuple[dict[PartName, Part], list[int]]:
        wanted: list[PartName] = ["train", "valid", "test"]
        if not self._spec.split.has_valid:
            wanted.remove("valid")
        parts, digests = {}, []
        for name in wanted:
            held = [
                (p, w[name]) for p, w in zip(self._partitions, written, strict=True) if name in w
            ]
            if not held:
                raise InputError(f'the split leaves no "{name}" rows.')
            files = [join(self._location, partitions.file_name(name, p)) for p, _ in held]
            parts[name] = Part(files=files, rows=sum(rows for _, (rows, _) in held))
            digests.append(sum(digest for _, (_, digest) in held) % 2**64)
        return parts, digests


def _gather(frame: Any, work: Callable[[int, Iterator[pa.RecordBatch]], Any]) -> list[Any]:
    """Do `work` on each partition, and return what it returns, in the partitions' order."""

    def on_executor(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        assert context is not None
        try:
            result = work(context.partitionId(), batches)
        except Unreadable as error:
            result = InputError(
                f'column "{error.column.name}": "{error.value}" is no {error.column.kind}.'
            )
        except InputError as error:
            result = error
        for _ in batches:
            pass
        yield pa.record_batch({"result": [pickle.dumps(result)]})

    results = [
        pickle.loads(row[0]) for row in frame.mapInArrow(on_executor, "result binary").collect()
    ]
    for result in results:
        if isinstance(result, InputError):
            raise result
    return results
