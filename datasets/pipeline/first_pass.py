"""The pass over the source: every value becomes a number, in a scratch file.

Whatever needs all rows (the task, the split, the levels of the training rows) is computed from that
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
from boostbench.datasets.column_names import find, quoted
from boostbench.datasets.columns.infer import Inference
from boostbench.datasets.columns.labels import TargetParser
from boostbench.datasets.columns.parsers import (
    ColumnParser,
    Dictionary,
    FeatureParser,
    IdParser,
    RestartPass,
)
from boostbench.datasets.columns.roles import Roles, assign_roles
from boostbench.datasets.encoding import Floats, ParseError, group_names
from boostbench.datasets.prepared.schema import PartName
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.source import Source, prefetch, rebatch
from boostbench.errors import InputError

ColumnArrays = dict[str, NDArray[Any]]
Sources = dict[PartName, Source]


class ScratchFile:
    """Has a column for each of `keys`, maybe `group`, and the features by number."""

    def __init__(self, sources: Sources, roles: Roles, inference: Inference, path: Path) -> None:
        self.sources, self.roles, self.inference, self.path = sources, roles, inference, path
        self.target = TargetParser(roles.target, inference)
        self.keys: dict[str, ColumnParser] = {"label": self.target}
        for key, name in (("weight", roles.weight), ("offset", roles.offset), ("time", roles.time)):
            if name is not None:
                self.keys[key] = ColumnParser(name, inference)
        ids = {"query": roles.query, "entity": roles.entity}
        self._ids = {key: IdParser(name, inference) for key, name in ids.items() if name}
        self.keys |= self._ids
        self.group_by = [ColumnParser(name, inference, categorical=True) for name in roles.group_by]
        self.groups = Dictionary(_check_group_limit)
        self.features = [FeatureParser(name, inference, roles) for name in roles.features]
        self.spans: dict[PartName, range] = {}
        """Which rows came from each part's own files."""
        self.rows = 0

    def write(self) -> None:
        blocks = prefetch(self._parsed_blocks())
        first = next(blocks)
        with pa.OSFile(str(self.path), "wb") as file, pa.ipc.new_file(file, first.schema) as writer:
            for block in chain([first], blocks):
                writer.write(block)
        self._names = first.schema.names

    def blocks(self, *columns: str) -> Iterator[tuple[slice, ColumnArrays]]:
        """Yield each block's rows, and those of these columns that exist."""
        wanted = {"label", *columns}
        fields = [index for index, name in enumerate(self._names) if name in wanted]
        with pa.OSFile(str(self.path)) as file:
            options = pa.ipc.IpcReadOptions(included_fields=fields)
            parser, start = pa.ipc.open_file(file, options=options), 0
            for index in range(parser.num_record_batches):
                batch = parser.get_batch(index)
                block = {name: batch[name].to_numpy() for name in batch.schema.names}
                yield slice(start, start + len(batch)), block
                start += len(batch)

    def place(self, row: int) -> str:
        """Return a row's source and number, for a message."""
        part = next(part for part, span in self.spans.items() if row in span)
        return f"{self.sources[part].name}, row {row - self.spans[part].start + 1:,}"

    def _parsed_blocks(self) -> Iterator[pa.RecordBatch]:
        for part, source in self.sources.items():
            first = self.rows
            # A separate test file often numbers its queries from 1 again.
            for parser in self._ids.values():
                parser.scope = part
            for table in prefetch(self._tables(source)):
                if not self.rows:
                    self.inference.infer_decimal(table)
                try:
                    yield self._parse(table, source.name, self.rows - first)
                except ParseError as error:
                    raise _explain(error, source.name, self.rows - first) from None
                self.rows += len(table)
            if self.rows == first:
                raise InputError(f"{source.name} has no rows.")
            self.spans[part] = range(first, self.rows)

    def _tables(self, source: Source) -> Iterator[pa.Table]:
        needed = self.roles.needed
        pieces = source.read(find(needed, source.columns, source.name))
        for table in rebatch(pieces, limits.block_rows(len(needed))):
            yield table.rename_columns(needed)

    def _parse(self, table: pa.Table, name: str, start: int) -> pa.RecordBatch:
        block: ColumnArrays = {
            key: parser.read(table[parser.name]) for key, parser in self.keys.items()
        }
        offset = self.keys.get("offset")
        if offset and offset.column and offset.column.kind != "number":
            raise InputError(f'the offset column "{offset.name}" does not hold numbers.')
        for key in self.keys.keys() - {"label", *self._ids}:
            if self.keys[key].categorical:
                column = self.keys[key].name
                raise InputError(f'the {key} column "{column}" holds text, not numbers or dates.')
        if "weight" in block and (bad := (block["weight"] < 0) | np.isinf(block["weight"])).any():
            row, weight = start + bad.argmax() + 1, block["weight"][bad][0]
            raise InputError(f"{name}, row {row:,}: a weight cannot be {weight:g}.")
        if self.group_by:
            block["group"] = self._group_codes(table).astype(np.int32)
        # Arrow and NumPy release the GIL. Each thread takes several columns, as they may be short.
        step = -(-len(self.features) // (2 * pa.cpu_count()))
        chunks = [self.features[at : at + step] for at in range(0, len(self.features), step)]
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            done = pool.map(lambda chunk: [p.feature(table[p.name]) for p in chunk], chunks)
            block |= {str(index): raw for index, raw in enumerate(chain.from_iterable(done))}
        return pa.record_batch(block)

    def _group_codes(self, table: pa.Table) -> Floats:
        values = []
        for parser in self.group_by:
            codes = pa.array(parser.read(table[parser.name]), from_pandas=True).cast(pa.int32())
            values.append(pa.array(list(parser.dictionary.codes), pa.string()).take(codes))
        return self.groups.encode(group_names(values).dictionary_encode())


def _check_group_limit(count: int) -> None:
    if count > limits.GROUPS:
        raise InputError(f"group_by makes over {limits.GROUPS:,} groups, which is the limit.")


def _explain(error: ParseError, source: str, start: int) -> InputError:
    column = error.column
    return InputError(
        f'{source}, row {start + error.index + 1:,}: column "{column.name}" holds {column.kind}s, '
        f"but has {quoted(error.value)} here. Fix the value or, in a suite, list it under "
        "missing, or the column under categorical or drop."
    )


def first_pass(spec: DataSpec, sources: Sources, path: Path) -> ScratchFile:
    main = sources["train"]
    roles = assign_roles(spec, main)
    inference = Inference(spec, main.untyped | {roles.target}, main.separator)
    scratch = _write_scratch(sources, roles, inference, path)
    for parser in scratch.features:
        inference.find_knots(parser.name, parser.distinct)
    # Only all rows show which columns need rescaling, and by then the scratch file has float32.
    return _write_scratch(sources, roles, inference, path) if inference.knots else scratch


def _write_scratch(sources: Sources, roles: Roles, inference: Inference, path: Path) -> ScratchFile:
    while True:
        # This ends, since each column can restart the pass only once.
        with suppress(RestartPass):
            scratch = ScratchFile(sources, roles, inference, path)
            scratch.write()
            return scratch
