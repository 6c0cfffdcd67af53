"""LIBSVM files. An absent entry is zero, as the format defines it, for both libraries."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from boostbench.datasets import limits
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.files import File
from boostbench.datasets.storage.source import Source
from boostbench.errors import InputError

CHUNK_BYTES = 4 << 20
LIBSVM_LINE = re.compile(rb"(#.*\n)*[-+]?[\d.eE+-]+[ \t]+(qid:)?\d+:[-+\d.eE]+\s|[-+\d.]+ qid:")


def open_libsvm(files: list[File], spec: DataSpec) -> Iterator[Source]:
    features = _feature_range(files)
    names = ["label", *(f"f{index}" for index in features)]
    return (Source(file.name, names, partial(_read, file, features, names)) for file in files)


def _feature_range(files: list[File]) -> range:
    """Return the features of all these files: a test file may lack the last ones."""
    first, last = 1, 0
    for file in files:
        for matrix, _ in _chunks(file):
            if matrix.nnz:
                first, last = min(first, matrix.indices.min()), max(last, matrix.indices.max())
            if last > (limit := limits.COLUMNS):
                raise InputError(f"{file.name} has feature {last:,}; the limit is {limit:,}.")
    return range(first, last + 1)


def _read(file: File, features: range, names: list[str], columns: list[str]) -> Iterator[pa.Table]:
    rows = limits.block_rows(len(features))
    for matrix, labels in _chunks(file):
        matrix.resize(len(labels), features.stop)
        for at in range(0, len(labels), rows):
            dense = matrix[at : at + rows, features.start :].toarray(order="F")
            yield pa.table([labels[at : at + rows], *dense.T], names).select(columns)


def _chunks(file: File) -> Iterator[tuple[Any, Any]]:
    from sklearn.datasets import load_svmlight_file

    with file.open() as stream:
        rest = b""
        while (chunk := stream.read(CHUNK_BYTES)) or rest:
            lines, _, rest = (rest + (chunk or b"\n")).rpartition(b"\n")
            try:
                yield load_svmlight_file(io.BytesIO(lines), dtype=np.float64, zero_based=True)
            except (ValueError, OverflowError) as error:
                raise InputError(f"{file.name} is not valid LIBSVM: {error}.") from None
