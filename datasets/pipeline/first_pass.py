"""The pass over the source: every cell becomes a number, in a scratch file.

What needs all rows (the task, the split, the categories of the training rows) is settled from that
file, which is far cheaper to read again than the source.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from boostbench.datasets import limits
from boostbench.datasets.columns.infer import Inference, explain
from boostbench.datasets.columns.labels import TargetParser
from boostbench.datasets.columns.parsers import ColumnParser, Dictionary, FeatureParser, StartAgain
from boostbench.datasets.columns.roles import Roles, assign_roles
from boostbench.datasets.encoding import Floats, Unreadable, group_names
from boostbench.datasets.names import find
from boostbench.datasets.prepared.schema import PartName
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.source import Source, ahead, in_blocks
from boostbench.errors import InputError

Block = dict[str, NDArray[Any]]
Sources = dict[PartName, Source]


class Stage:
    """Its columns are `label`, maybe `weight`, `time` and `group`, and the features by number."""

    def __init__(self, sources: Sources, roles: Roles, inference: Inference, path: Path) -> None:
        self.sources, self.roles, self.inference, self.path = sources, roles, inference, path
        self.target = TargetParser(roles.target, inference)
        self.keys: dict[str, ColumnParser] = {"label": self.target}
        for key, name in (("weight", roles.weight), ("time", roles.time)):
            if name is not None:
                self.keys[key] = ColumnParser(name, inference)
        self.group_by = [ColumnParser(name, inference, categorical=True) for name in roles.group_by]
        self.groups = Dictionary(
            limits.GROUPS, f"group_by makes over {limits.GROUPS:,} groups, which is the limit."
        )
        self.features = [
            FeatureParser(
                name,
                inference,
                categorical=name in roles.categorical,
                insisted=name in roles.insisted,
            )
            for name in roles.features
        ]
        self.spans: dict[PartName, range] = {}
        """Which rows came from each part's own files."""
        self.rows = 0

    def fill(self) -> None:
        blocks = self._converted()
        first = next(blocks)
        with pa.OSFile(str(self.path), "wb") as file, pa.ipc.new_file(file, first.schema) as writer:
            writer.write(first)
            for block in blocks:
                writer.write(block)
        self._names = first.schema.names

    def blocks(self, *columns: str) -> Iterator[tuple[slice, Block]]:
        """Yield each block's rows, and those of these columns that there are."""
        wanted = {"label", *columns}
        fields = [index for index, name in enumerate(self._names) if name in wanted]
        with pa.OSFile(str(self.path)) as file:
            options = pa.ipc.IpcReadOptions(included_fields=fields)
            reader, start = pa.ipc.open_file(file, options=options), 0
            for index in range(reader.num_record_batches):
                batch = reader.get_batch(index)
                arrays = (cells.to_numpy() for cells in batch.columns)
                yield (
                    slice(start, start + len(batch)),
                    dict(zip(batch.schema.names, arrays, strict=True)),
                )
                start += len(batch)

    def _converted(self) -> Iterator[pa.RecordBatch]:
        for part, source in self.sources.items():
            first = self.rows
            for table in ahead(self._tables(source)):
                if not self.rows:
                    self.inference.learn_decimal(table)
                try:
                    yield self._convert(table, source.name, self.rows - first)
                except Unreadable as error:
                    raise explain(error, source.name, self.rows - first) from None
                self.rows += len(table)
            if self.rows == first:
                raise InputError(f"{source.name} has no rows.")
            self.spans[part] = range(first, self.rows)

    def _tables(self, source: Source) -> Iterator[pa.Table]:
        needed = self.roles.needed
        pieces = source.read(find(needed, source.columns, source.name))
        for table in in_blocks(pieces, limits.block_rows(len(needed))):
            yield table.rename_columns(needed)

    def _convert(self, table: pa.Table, name: str, start: int) -> pa.RecordBatch:
        block: Block = {key: reader.read(table[reader.name]) for key, reader in self.keys.items()}
        for key in self.keys.keys() - {"label"}:
            if self.keys[key].categorical:
                column = self.keys[key].name
                raise InputError(f'the {key} column "{column}" holds text, not numbers or dates.')
        if "weight" in block and (bad := (block["weight"] < 0) | np.isinf(block["weight"])).any():
            row, weight = start + bad.argmax() + 1, block["weight"][bad][0]
            raise InputError(f"{name}, row {row:,}: a weight cannot be {weight:g}.")
        if self.group_by:
            block["group"] = self._group_codes(table).astype(np.int32)
        # Arrow and NumPy let go of the GIL. A thread takes a run of columns, which may be short.
        step = -(-len(self.features) // (2 * pa.cpu_count()))
        runs = [self.features[at : at + step] for at in range(0, len(self.features), step)]
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            done = pool.map(lambda run: [each.feature(table[each.name]) for each in run], runs)
            block |= {str(index): cells for index, cells in enumerate(chain.from_iterable(done))}
        return pa.record_batch(block)

    def _group_codes(self, table: pa.Table) -> Floats:
        values = []
        for reader in self.group_by:
            codes = pa.array(reader.read(table[reader.name]), from_pandas=True).cast(pa.int32())
            values.append(pa.array(list(reader.dictionary.codes), pa.string()).take(codes))
        return self.groups.encode(group_names(values).dictionary_encode())


def staged(spec: DataSpec, sources: Sources, path: Path) -> Stage:
    main = sources["train"]
    roles = assign_roles(spec, main)
    inference = Inference(spec, main.untyped | {roles.target}, main.separator)
    stage = _filled(sources, roles, inference, path)
    for reader in stage.features:
        inference.rescale(reader.name, reader.distinct)
    # Only all rows show which columns need rescaling, and by then the scratch file has float32.
    return _filled(sources, roles, inference, path) if inference.knots else stage


def _filled(sources: Sources, roles: Roles, inference: Inference, path: Path) -> Stage:
    while True:
        # Each column can ask for this only once.
        with suppress(StartAgain):
            stage = Stage(sources, roles, inference, path)
            stage.fill()
            return stage
