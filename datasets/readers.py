"""One column's way through the first pass, block after block."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from boostbench.datasets import limits
from boostbench.datasets.encoding import LARGEST, Column, Floats, narrowed, plain
from boostbench.datasets.infer import Inference, is_readable
from boostbench.errors import InputError

ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|uuid|guid|key|index|row)$|^id[^a-z])|[a-z](Id|ID)$")
# With fewer rows than this, any column may happen to have no value twice.
ENOUGH_ROWS = 50


class Dictionary:
    """Gives each text a code when it is first met."""

    def __init__(self, limit: int, too_many: str) -> None:
        self.codes: dict[str, int] = {}
        self.limit, self.too_many = limit, too_many

    def encode(self, cells: pa.DictionaryArray) -> Floats:
        codes = self.codes
        known = [
            np.nan if text is None else codes.setdefault(text, len(codes))
            for text in cells.dictionary.to_pylist()
        ]
        if len(codes) > self.limit:
            raise InputError(self.too_many)
        return pa.array(known, pa.float64()).take(cells.indices).to_numpy(zero_copy_only=False)


class Reader:
    """Turns a column into numbers: its values or, for categories, provisional codes."""

    def __init__(self, name: str, inference: Inference, *, categorical: bool = False) -> None:
        self.name, self.inference, self.categorical = name, inference, categorical
        self.column: Column | None = None
        self.dictionary = Dictionary(
            limits.LEVELS,
            f'column "{name}" has over {limits.LEVELS:,} distinct values, which is the limit for '
            "categories. List it under drop.",
        )

    def read(self, cells: pa.ChunkedArray) -> Floats:
        cells = plain(cells)
        self.column = self.column or self.infer(cells)
        if self.column is None:
            return np.full(len(cells), np.nan)
        if self.categorical:
            return self.dictionary.encode(self.column.spellings(cells))
        return self.column.values(cells)

    def infer(self, cells: pa.Array) -> Column | None:
        if not is_readable(cells.type):
            raise InputError(f'column "{self.name}" has the type {cells.type}, which is not read.')
        column = self.inference.column(self.name, cells, codes=self.categorical)
        self.categorical |= column is not None and column.kind == "text"
        return column


class FeatureReader(Reader):
    def __init__(
        self, name: str, inference: Inference, *, categorical: bool, insisted: bool
    ) -> None:
        super().__init__(name, inference, categorical=categorical)
        self.insisted = insisted
        self.left_out: str | None = None
        self.looks_like_id = False
        self.clipped = 0

    def feature(self, cells: pa.ChunkedArray) -> NDArray[np.float32]:
        values = np.full(len(cells), np.nan) if self.left_out else self.read(cells)
        self.clipped += int(np.count_nonzero(np.abs(values) > LARGEST))
        return narrowed(values)

    def infer(self, cells: pa.Array) -> Column | None:
        if not is_readable(cells.type) and not self.insisted:
            self.left_out = f"its type, {cells.type}, is neither a number nor a category"
            return None
        column = super().infer(cells)
        if column is None:
            return None
        if self.categorical:
            text = plain(column.spellings(cells)).drop_null()
            self.looks_like_id = len(text) >= ENOUGH_ROWS and len(text.unique()) > 0.95 * len(text)
            if self.looks_like_id and not self.insisted:
                self.left_out = "it looks like an id or free text, with hardly any value twice"
                return None
            return column
        values = column.values(cells)
        values = values[np.isfinite(values)]
        if column.kind == "date" and len(values):
            return replace(column, origin=float(np.floor(values[0])))
        if column.kind == "number" and len(values) >= ENOUGH_ROWS and not (values % 1).any():
            named = ID_NAME.search(self.name) and len(np.unique(values)) == len(values)
            self.looks_like_id = bool(named or (np.diff(values) == 1).all())
        return column
