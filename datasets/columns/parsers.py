"""One column's way through the first pass, block after block."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from boostbench.datasets import limits
from boostbench.datasets.columns.infer import Inference, is_readable
from boostbench.datasets.columns.precision import DistinctSample
from boostbench.datasets.encoding import (
    LARGEST,
    Column,
    Floats,
    Unreadable,
    exact,
    narrowed,
    plain,
    rescaled,
)
from boostbench.errors import InputError

ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|uuid|guid|key|index|row)$|^id[^a-z])|[a-z](Id|ID)$")
# With fewer rows than this, any column may happen to have no value twice.
ENOUGH_ROWS = 50
# After this many rows with hardly a value twice, a column is given up, so that memory stays flat.
PATIENCE_ROWS = 200_000


class StartAgain(Exception):
    """A later block has shown that a column's earlier ones were read in the wrong way."""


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


class ColumnParser:
    """Turns a column into numbers: its values or, for categories, provisional codes."""

    def __init__(self, name: str, inference: Inference, *, categorical: bool = False) -> None:
        self.name, self.inference, self.categorical = name, inference, categorical
        self.column: Column | None = None
        self.dictionary = Dictionary(
            limits.LEVELS,
            f'column "{name}" has over {limits.LEVELS:,} distinct values, which is the limit for '
            "categories. List it under drop.",
        )
        self._passed_over_words = False

    def read(self, cells: pa.ChunkedArray) -> Floats:
        cells = plain(cells)
        if self.column is None:
            self.column = self.infer(cells)
            # A copy, which does not keep the whole block alive.
            self._sample = pa.concat_arrays([cells.drop_null()[:1000]])
            if self.column is None:
                self._passed_over_words |= self.inference.has_words(cells)
                return np.full(len(cells), np.nan)
            if self.categorical and self._passed_over_words:
                raise self._settle(self.column)
        try:
            if self.categorical:
                return self.dictionary.encode(self.column.spellings(cells))
            return self.column.values(cells)
        except Unreadable:
            if column := self._reconsidered(cells):
                raise self._settle(column) from None
            raise

    def infer(self, cells: pa.Array) -> Column | None:
        if not is_readable(cells.type):
            raise InputError(f'column "{self.name}" has the type {cells.type}, which is not read.')
        column = self.inference.column(self.name, cells, codes=self.categorical)
        self.categorical |= column is not None and column.kind == "text"
        return column

    def _reconsidered(self, cells: pa.Array) -> Column | None:
        if self.name in self.inference.settled:
            return None
        both = pa.concat_arrays([cells, self._sample.cast(cells.type)])
        column = self.inference.column(self.name, both, codes=self.categorical)
        return (
            column
            if column and (column.kind == "text" or not column.parse(both)[1].any())
            else None
        )

    def _settle(self, column: Column) -> StartAgain:
        self.inference.settled[self.name] = column
        return StartAgain()


class FeatureParser(ColumnParser):
    def __init__(
        self, name: str, inference: Inference, *, categorical: bool, insisted: bool
    ) -> None:
        super().__init__(name, inference, categorical=categorical)
        self.insisted = insisted
        self.clipped = 0
        self.distinct = DistinctSample()
        self._values = 0
        self._counts_rows = False
        self._unreadable_type: pa.DataType | None = None

    @property
    def looks_like_id(self) -> bool:
        distinct = len(self.dictionary.codes)
        return self._counts_rows or distinct > 0.95 * max(self._values, ENOUGH_ROWS)

    @property
    def left_out(self) -> str | None:
        """Why the column cannot be a feature, judged by the rows so far."""
        if self._unreadable_type:
            return f"its type, {self._unreadable_type}, is neither a number nor a category"
        if self.categorical and self.looks_like_id and not self.insisted:
            return "it looks like an id or free text, with hardly any value twice"
        return None

    def feature(self, cells: pa.ChunkedArray) -> NDArray[np.float32]:
        if self._unreadable_type or (self._values > PATIENCE_ROWS and self.left_out):
            return np.full(len(cells), np.nan, dtype=np.float32)
        values = self.read(cells)
        self._values += len(values) - int(np.count_nonzero(np.isnan(values)))
        self.clipped += int(np.count_nonzero(np.abs(values) > LARGEST))
        if self.column is None or self.categorical:
            return narrowed(values)
        if self.column.knots:
            return narrowed(rescaled(exact(cells, values), self.column.knots))
        self.distinct.add(exact(cells, values))
        return narrowed(values)

    def infer(self, cells: pa.Array) -> Column | None:
        if not is_readable(cells.type) and not self.insisted:
            self._unreadable_type = cells.type
            return None
        column = super().infer(cells)
        if column is None or self.categorical:
            return column
        column = replace(column, knots=self.inference.knots.get(self.name, []))
        values = column.values(cells)
        values = values[np.isfinite(values)]
        if column.kind == "date" and len(values):
            return replace(column, origin=float(np.floor(np.median(values))))
        if column.kind == "number" and len(values) >= ENOUGH_ROWS and not (values % 1).any():
            named = ID_NAME.search(self.name) and len(np.unique(values)) == len(values)
            self._counts_rows = bool(named or (np.diff(values) == 1).all())
        return column
