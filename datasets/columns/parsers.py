"""Parses one column during the first pass, a block at a time."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from boostbench.datasets import encoding, limits
from boostbench.datasets.columns.infer import Inference, declared_kind
from boostbench.datasets.columns.precision import DistinctSample
from boostbench.datasets.columns.roles import Roles
from boostbench.datasets.encoding import Column, Floats, ParseError, as_array, to_float32
from boostbench.errors import InputError

ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|uuid|guid|key|index|row)$|^id[^a-z])|[a-z](Id|ID)$")
# With fewer rows than this, any column may happen to have only unique values.
ID_MIN_ROWS = 50
# After this many rows of nearly unique values, a column is dropped, to bound memory.
ID_DROP_ROWS = 200_000


class RestartPass(Exception):
    """A later block has shown that a column's earlier ones were read in the wrong way."""


def check_levels(name: str, count: int) -> None:
    if count > limits.LEVELS:
        raise InputError(
            f'column "{name}" has over {limits.LEVELS:,} distinct values, which is the limit for '
            "categories. List it under drop."
        )


class Dictionary:
    """Gives each text a code when it is first seen."""

    def __init__(self, check_size: Callable[[int], None]) -> None:
        self.codes: dict[str, int] = {}
        self._check_size = check_size

    def encode(self, raw: pa.DictionaryArray) -> Floats:
        codes = self.codes
        known = [
            np.nan if text is None else codes.setdefault(text, len(codes))
            for text in raw.dictionary.to_pylist()
        ]
        self._check_size(len(codes))
        return pa.array(known, pa.float64()).take(raw.indices).to_numpy(zero_copy_only=False)


class ColumnParser:
    """Turns a column into numbers: its values or, for categories, provisional codes."""

    def __init__(self, name: str, inference: Inference, *, categorical: bool = False) -> None:
        self.name, self.inference, self.categorical = name, inference, categorical
        self.column: Column | None = None
        self.dictionary = Dictionary(partial(check_levels, name))
        self._skipped_text = False

    def read(self, raw: pa.ChunkedArray) -> Floats:
        raw = as_array(raw)
        if self.column is None:
            self.column = self.infer(raw)
            # A copy, which does not keep the whole block alive.
            self._sample = pa.concat_arrays([raw.drop_null()[:1000]])
            if self.column is None:
                self._skipped_text |= self.inference.has_text(raw)
                return np.full(len(raw), np.nan)
            if self.categorical and self._skipped_text:
                raise self._restart_with(self.column)
        try:
            if self.categorical:
                return self.encode(self.column.spellings(raw))
            return self.column.values(raw)
        except ParseError:
            if column := self._infer_again(raw):
                raise self._restart_with(column) from None
            raise

    def encode(self, spellings: pa.DictionaryArray) -> Floats:
        return self.dictionary.encode(spellings)

    def infer(self, raw: pa.Array) -> Column | None:
        if not declared_kind(raw.type):
            raise InputError(f'column "{self.name}" has the unsupported type {raw.type}.')
        column = self.inference.column(self.name, raw, categorical=self.categorical)
        self.categorical |= column is not None and column.kind == "text"
        return column

    def _infer_again(self, raw: pa.Array) -> Column | None:
        if self.name in self.inference.corrected:
            return None
        both = pa.concat_arrays([raw, self._sample.cast(raw.type)])
        column = self.inference.column(self.name, both, categorical=self.categorical)
        parses = column and (column.kind == "text" or not column.parse(both)[1].any())
        return column if parses else None

    def _restart_with(self, column: Column) -> RestartPass:
        self.inference.corrected[self.name] = column
        return RestartPass()


class IdParser(ColumnParser):
    """Turns ids into hashes, since there may be too many for a dictionary of their texts."""

    def __init__(self, name: str, inference: Inference) -> None:
        super().__init__(name, inference, categorical=True)
        self.scope = ""
        """The same id in another scope gets another hash."""

    def encode(self, spellings: pa.DictionaryArray) -> Floats:
        texts = spellings.dictionary
        words = texts.fill_null("").to_numpy(zero_copy_only=False)
        hashes = pd.util.hash_array(words, hash_key=self.scope.ljust(16), categorize=False)
        # Any 62 bits are a finite float64, which leaves NaN for a missing id, as in other columns.
        floats = (hashes >> np.uint64(2)).view(np.float64)
        known = pa.array(floats, mask=texts.is_null().to_numpy(zero_copy_only=False))
        return known.take(spellings.indices).to_numpy(zero_copy_only=False)


class FeatureParser(ColumnParser):
    def __init__(self, name: str, inference: Inference, roles: Roles) -> None:
        super().__init__(name, inference, categorical=name in roles.categorical)
        self.requested = name in roles.requested
        self.clipped = 0
        self.distinct = DistinctSample()
        self._count = 0
        self._is_row_number = False
        self._unsupported_type: pa.DataType | None = None

    @property
    def looks_like_id(self) -> bool:
        distinct = len(self.dictionary.codes)
        return self._is_row_number or distinct > 0.95 * max(self._count, ID_MIN_ROWS)

    @property
    def drop_reason(self) -> str | None:
        """Why the column cannot be a feature, judged by the rows so far."""
        if self._unsupported_type:
            return f"its type, {self._unsupported_type}, is neither a number nor a category"
        if self.categorical and self.looks_like_id and not self.requested:
            return "it looks like an id or free text, since nearly all values are unique"
        return None

    def feature(self, raw: pa.ChunkedArray) -> NDArray[np.float32]:
        if self._unsupported_type or (self._count > ID_DROP_ROWS and self.drop_reason):
            return np.full(len(raw), np.nan, dtype=np.float32)
        values = self.read(raw)
        self._count += len(values) - int(np.count_nonzero(np.isnan(values)))
        self.clipped += int(np.count_nonzero(np.abs(values) > encoding.LARGEST))
        if self.column is None or self.categorical:
            return to_float32(values)
        if self.column.knots:
            return self.column.feature(raw)
        self.distinct.add(encoding.exact(raw, values))
        return to_float32(values)

    def infer(self, raw: pa.Array) -> Column | None:
        if not declared_kind(raw.type) and not self.requested:
            self._unsupported_type = raw.type
            return None
        column = super().infer(raw)
        if column is None or self.categorical:
            return column
        column = replace(column, knots=self.inference.knots.get(self.name, []))
        values = column.values(raw)
        values = values[np.isfinite(values)]
        if column.kind == "date" and len(values):
            return replace(column, origin=float(np.floor(np.median(values))))
        if (
            column.kind == "number"
            and len(values) >= ID_MIN_ROWS
            and (values == values.round()).all()
        ):
            named = ID_NAME.search(self.name) and len(np.unique(values)) == len(values)
            self._is_row_number = bool(named or (np.diff(values) == 1).all())
        return column
