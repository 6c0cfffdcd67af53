"""LIBSVM files. An absent entry is zero, as the format defines it, for both libraries."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from boostbench.datasets import limits
from boostbench.datasets.formats.side_files import QUERY
from boostbench.datasets.formats.spool import Spool
from boostbench.datasets.formats.text import whole_lines
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.files import File
from boostbench.datasets.storage.source import Source
from boostbench.errors import InputError

LIBSVM_LINE = re.compile(rb"(#.*\n)*[-+]?[\d.eE+-]+[ \t]+(qid:)?\d+:[-+\d.eE]+\s|[-+\d.]+ qid:")
ROW = re.compile(rb"^[ \t]*[^\s#]+(?:[ \t]+qid:([^\s#]+))?", re.MULTILINE)


class Chunk(NamedTuple):
    matrix: Any
    labels: NDArray[np.float64]
    queries: pa.Array | None


def open_libsvm(files: list[File], spec: DataSpec) -> Iterator[Source]:
    """The columns are those of all the files: a test file may lack the last features."""
    spool, first, last = Spool[Chunk](), 1, 0
    parsed = []
    for file in files:
        keys, has_queries = [], set()
        for chunk in _chunks(file):
            if len(indices := chunk.matrix.indices):
                first, last = min(first, indices.min()), max(last, indices.max())
            if last > (limit := limits.COLUMNS):
                raise InputError(f"{file.name} has feature {last:,}; the limit is {limit:,}.")
            has_queries.add(chunk.queries is not None)
            if len(has_queries) > 1 or (chunk.queries is not None and chunk.queries.null_count):
                raise InputError(f"{file.name} has qid: in some rows only. Give every row one.")
            keys.append(spool.put(chunk))
        parsed.append((keys, {"query": QUERY} if any(has_queries) else {}))
    features = range(first, last + 1)
    for file, (keys, roles) in zip(files, parsed, strict=True):
        names = ["label", *roles.values(), *(f"f{index}" for index in features)]
        yield Source(file.name, names, partial(_read, spool, keys, features, names), roles=roles)


def _read(
    spool: Spool[Chunk], keys: list[range], features: range, names: list[str], columns: list[str]
) -> Iterator[pa.Table]:
    rows = limits.block_rows(len(features))
    for matrix, labels, queries in map(spool.get, keys):
        matrix.resize(len(labels), features.stop)
        leading = [labels] if queries is None else [labels, queries]
        for at in range(0, len(labels), rows):
            dense = matrix[at : at + rows, features.start :].toarray(order="F")
            arrays = [*(values[at : at + rows] for values in leading), *dense.T]
            yield pa.table(arrays, names).select(columns)


def _chunks(file: File) -> Iterator[Chunk]:
    from sklearn.datasets import load_svmlight_file

    with file.open() as stream:
        for lines in whole_lines(stream):
            try:
                parsed = load_svmlight_file(io.BytesIO(lines), dtype=np.float64, zero_based=True)
            except (ValueError, OverflowError) as error:
                raise InputError(f"{file.name} is not valid LIBSVM: {error}.") from None
            # scikit-learn's own reading of the ids takes quadratic time.
            ids = [each or None for each in ROW.findall(lines)] if b"qid:" in lines else []
            if len(parsed[1]):
                yield Chunk(parsed[0], parsed[1], pa.array(ids, pa.string()) if any(ids) else None)
