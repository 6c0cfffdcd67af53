"""LightGBM's side files: `DATA.query` has the size of each query, and `DATA.weight` each weight."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from boostbench.datasets.column_names import counted
from boostbench.datasets.storage.files import File
from boostbench.datasets.storage.source import Source
from boostbench.errors import InputError

QUERY, WEIGHT = "qid", "weight"
# LightGBM would train on these too, so its own model differs from ours.
NOT_READ = {
    ".init": "To start from its scores, put them in a column and name it with offset.",
    ".position": "Position bias is not supported.",
}

Values = Callable[[NDArray[np.int64]], Any]
"""Gives the values of the rows with these numbers."""


class SideFiles:
    def __init__(self, files: list[File]) -> None:
        self._files = {file.path: file for file in files if file.is_side_file}
        self._has_weights = any(path.endswith(".weight") for path in self._files)
        self._queries = 0

    def add_to(self, source: Source, data: File) -> Source:
        """Return the source with a column for each of its side files."""
        if file := self._files.get(f"{data.path}.query"):
            if (sizes := _numbers(file, pa.int64())).min(initial=0) < 0:
                raise InputError(f"{file.name}: a query cannot have {sizes.min()} rows.")
            ends = np.cumsum(sizes)
            # Numbered on from file to file, so that two files' queries stay apart.
            values = partial(_query_names, ends, self._queries + 1)
            source = _with_column(source, "query", QUERY, values, (file, int(sizes.sum())))
            self._queries += len(sizes)
        if file := self._files.get(f"{data.path}.weight"):
            weights = _numbers(file, pa.float64())
            source = _with_column(source, "weight", WEIGHT, weights.take, (file, len(weights)))
        elif self._has_weights:
            source = _with_column(source, "weight", WEIGHT, lambda rows: np.ones(len(rows)), None)
        for suffix, advice in NOT_READ.items():
            if file := self._files.get(data.path + suffix):
                source.notes.append(f"Did not read {file.name}. {advice}")
        return source


def _query_names(ends: NDArray[np.int64], first: int, rows: NDArray[np.int64]) -> pa.Array:
    return pa.array(first + np.searchsorted(ends, rows, side="right")).cast(pa.string())


def _numbers(file: File, datatype: pa.DataType) -> NDArray[Any]:
    names = pyarrow.csv.ReadOptions(column_names=["value"])
    types = pyarrow.csv.ConvertOptions(column_types={"value": datatype}, null_values=[])
    with file.open() as stream:
        try:
            table = pyarrow.csv.read_csv(stream, names, convert_options=types)
        except pa.ArrowInvalid as error:
            raise InputError(f"{file.name} must have one number on each line: {error}") from None
    return np.asarray(table["value"])


def _with_column(
    source: Source, role: str, name: str, values: Values, side: tuple[File, int] | None
) -> Source:
    """`side` is the file that the values come from, and how many rows it describes."""
    if name in source.columns:
        raise InputError(f'{source.name} has a column "{name}", and a .{role} file gives another.')

    def read(columns: list[str]) -> Iterator[pa.Table]:
        count = 0
        for piece in source.read([c for c in columns if c != name] or source.columns[:1]):
            rows, count = np.arange(count, count + len(piece)), count + len(piece)
            if side is None or count <= side[1]:
                yield piece.append_column(name, pa.array(values(rows))).select(columns)
        if side and count != side[1]:
            raise InputError(
                f"{side[0].name} describes {counted(side[1], 'row')}, but {source.name} has "
                f"{count:,}."
            )

    if side:
        source.notes.append(f'Read the column "{name}" from {side[0].name}.')
    roles = source.roles | {role: name}
    return replace(source, columns=[*source.columns, name], read=read, roles=roles)
