"""From raw columns to features and groups.

Preparation reads its columns with this code, and logged models carry a copy of it, so that the two
cannot disagree. It therefore imports nothing from boostbench.
"""

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import fs

Kind = Literal["number", "boolean", "text", "date", "time"]
Floats = NDArray[np.float64]
Exact = NDArray[Any]
"""Floats or, for whole numbers too long for float64, complex numbers: the nearest float64, and the
remainder as the imaginary part. NumPy sorts those in the order of the whole numbers."""

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "null", "NULL", r"\N"]
# The ones that a target may use for a class: NA is also North America.
MISSING_WORDS = ["NA", "N/A", "n/a", "null", "NULL"]
# These can be real categories, and so are missing only among numbers, dates and booleans.
PLACEHOLDERS = ["na", "n/a", "n.a.", "nan", "null", "none", "?", "-", "--", "–", ".", "#div/0!"]
PLACEHOLDERS += ["#value!", "#ref!", "#num!", "#name?", "#null!", "0000-00-00", "-nan"]
# XGBoost refuses infinity, and doubles the largest value to make its last bin.
LARGEST = 1e38
NO_GROUP = "(missing)"
EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


class ParseError(ValueError):
    """A value that cannot be parsed as its column's kind."""

    def __init__(self, column: "Column", index: int, value: object) -> None:
        self.problem = f'"{value}" is not a valid {column.kind}'
        super().__init__(f'column "{column.name}", row {index + 1}: {self.problem}')
        self.column, self.index, self.value = column, index, value


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    """What the raw column holds. A categorical column may hold numbers."""
    levels: list[str] | None = None
    """For a categorical column, the text of each code."""
    missing: list[str] = field(default_factory=list)
    decimal: str = "."
    unit: str = ""
    date_format: str = "ISO8601"
    origin: float = 0
    """Dates count days from here: from 1970, float32 could not tell one minute from the next."""
    knots: list[list[float]] = field(default_factory=list)
    """Only where float32 would merge the values: see `rescale`."""

    @property
    def level_count(self) -> int | None:
        return None if self.levels is None else len(self.levels)

    def values(self, raw: pa.Array) -> Floats:
        """Parse raw values as numbers, with NaN for the missing ones."""
        values, invalid = self.parse(raw)
        if invalid.any():
            index = int(invalid.argmax())
            raise ParseError(self, index, raw[index].as_py())
        return values

    def parse(self, raw: pa.Array) -> tuple[Floats, NDArray[np.bool_]]:
        """Parse raw values as numbers, and return a mask of those that could not be parsed."""
        values, invalid = self._parse(as_array(raw))
        if self.missing and self.kind == "number":
            codes = _numbers(pa.array(self.missing), self.decimal, "")
            values = np.where(np.isin(values, codes), np.nan, values)
        return (values - self.origin if self.origin else values), invalid

    def _parse(self, raw: pa.Array) -> tuple[Floats, NDArray[np.bool_]]:
        none = np.zeros(len(raw), dtype=bool)
        if not pa.types.is_string(raw.type):
            return _typed_numbers(raw), none
        if self.kind == "number" and self.decimal == ".":
            with suppress(pa.ArrowInvalid):
                return _floats(raw), none
        text = _null_if_in(pc.utf8_trim_whitespace(raw), MISSING + self.missing)
        text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(PLACEHOLDERS)), None, text)
        values = self._from_text(text)
        return values, np.isnan(values) & text.is_valid().to_numpy(zero_copy_only=False)

    def _from_text(self, text: pa.Array) -> Floats:
        if self.kind == "number":
            return _numbers(text, self.decimal, self.unit)
        if self.kind == "boolean":
            return _floats(pc.index_in(pc.utf8_lower(text), pa.array(["false", "true"])))
        if self.kind == "date" and self.date_format == "ISO8601":
            with suppress(pa.ArrowInvalid):
                return _typed_numbers(_cast(text, pa.timestamp("us")))
        coded = text.dictionary_encode()
        distinct = coded.dictionary.to_pandas()
        if self.kind == "time":
            pattern = r"^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$"
            clock = distinct.str.extract(pattern).astype(float)
            values = clock[0] * 3600 + clock[1] * 60 + clock[2].fillna(0)
        else:
            values = _days(distinct, self.date_format)
        return _floats(pa.array(values.to_numpy(float)).take(coded.indices))

    def spellings(self, raw: pa.Array) -> pa.DictionaryArray:
        """Return the values as text that is the same whichever type they were read as."""
        if self.kind == "date":
            seconds = pa.array(np.round(self.values(raw) * 86400), from_pandas=True)
            raw = seconds.cast(pa.int64()).cast(pa.timestamp("s"))
        coded = as_array(raw).dictionary_encode()
        distinct = coded.dictionary
        if self.kind == "date":
            text = pc.replace_substring(distinct.cast(pa.string()), " 00:00:00", "")
        elif pa.types.is_floating(distinct.type):
            text = pa.array([to_text(number) for number in distinct.to_numpy()], pa.string())
        else:
            text = pc.replace_substring_regex(distinct.cast(pa.string()), r"[\p{Zs}\x00]", " ")
            text = pc.utf8_normalize(pc.utf8_trim_whitespace(text), "NFC")
            if self.kind == "boolean":
                text = pc.utf8_lower(text)
            elif self.kind == "number":
                text = pc.replace_substring(text, self.decimal, ".")
                text = pc.replace_substring_regex(text, r"^(-?\d+)\.0*$|(\.\d*[1-9])0+$", r"\1\2")
        text = _null_if_in(text, MISSING + self.missing)
        return pa.DictionaryArray.from_arrays(coded.indices, text)

    def level_names(self, raw: pa.Array) -> pa.Array:
        """Return the values as text, spelled as in `levels` even if they were read as numbers."""
        coded = self.spellings(raw)
        text = coded.dictionary.to_pylist()
        if not pa.types.is_string(as_array(raw).type):
            text = [self._zero_padded_levels.get(value, value) for value in text]
        return pa.array(text, pa.string()).take(coded.indices)

    @cached_property
    def _zero_padded_levels(self) -> dict[str, str]:
        # pandas reads the postcode 01234 as 1234.
        padded = [level for level in self.levels or [] if re.fullmatch(r"0\d+", level)]
        levels = set(self.levels or [])
        return {str(int(level)): level for level in padded if str(int(level)) not in levels}

    def feature(self, raw: pa.Array) -> NDArray[np.float32]:
        if self.knots:
            return to_float32(rescale(exact(raw, self.values(raw)), self.knots))
        if self.levels is None:
            return to_float32(self.values(raw))
        codes = pc.index_in(self.level_names(raw), pa.array(self.levels, pa.string()))
        return to_float32(_floats(codes))


@dataclass(frozen=True)
class Encoding:
    inputs: list[Column]
    """The features, in the model's order."""
    group_by: list[Column]
    offset: Column | None = None
    """The column that is added to the margin."""
    folds: int = 0
    """If not 0, the groups are this many folds, and the model of each suits any row."""
    vectors: dict[str, int] = field(default_factory=dict)
    """The size of each Spark ML vector column, whose elements are `name[0]`, `name[1]`, ..."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read the file at a path, or at a URI such as `s3://...`."""
        files, name = fs.FileSystem.from_uri(path if "://" in str(path) else Path(path).absolute())
        with files.open_input_stream(name) as stream:
            saved = json.loads(stream.read())
        inputs, group_by = ([Column(**c) for c in saved[key]] for key in ("inputs", "group_by"))
        offset = Column(**saved["offset"]) if "offset" in saved else None
        return cls(inputs, group_by, offset, saved.get("folds", 0), saved.get("vectors", {}))

    def save(self, path: Path) -> None:
        used = {key: value for key, value in asdict(self).items() if value not in (None, 0, {})}
        path.write_bytes(json.dumps(used).encode())

    @property
    def columns(self) -> dict[str, Kind]:
        """The raw columns that are needed, and what each holds."""
        return {c.name: c.kind for c in [*self.inputs, *self.group_by, self.offset] if c}

    def features(self, frame: Any) -> NDArray[np.float32]:
        """Return the feature matrix of a pandas or Arrow table. An unknown level is missing."""
        return np.column_stack([c.feature(_column_of(frame, c.name)) for c in self.inputs])

    def offsets(self, frame: Any) -> NDArray[np.float32] | None:
        """Return what to add to each row's margin, or None if the model has no offset."""
        if self.offset is None:
            return None
        values = self.offset.values(_column_of(frame, self.offset.name))
        if (bad := ~np.isfinite(values)).any():
            where = f'column "{self.offset.name}", row {bad.argmax() + 1}'
            raise ValueError(f"{where}: the offset is missing or infinite")
        return to_float32(values)

    def groups(self, frame: Any) -> list[str]:
        """Return the name of each row's group, or nothing without `group_by`."""
        values = [c.level_names(_column_of(frame, c.name)) for c in self.group_by]
        return group_names(values).to_pylist() if values else []


def group_names(values: list[pa.Array]) -> pa.Array:
    """Join the values of the `group_by` columns with slashes."""
    parts = [as_array(column).fill_null(NO_GROUP) for column in values]
    if len(parts) > 1:
        parts = [pc.replace_substring_regex(part, r"([/\\])", r"\\\1") for part in parts]
    return pc.binary_join_element_wise(*parts, "/")


def to_float32(values: Floats) -> NDArray[np.float32]:
    # Adding zero turns -0.0 into 0.0, so that equal rows have equal bytes.
    return values.clip(-LARGEST, LARGEST).astype(np.float32) + np.float32(0)


def exact(raw: pa.Array | pa.ChunkedArray, values: Floats) -> Exact:
    """Add to the parsed values the last digits that float64 has rounded off."""
    long = np.flatnonzero(np.abs(values) >= 2**53)
    if not len(long) or pa.types.is_floating((raw := as_array(raw)).type):
        return values
    text = raw.take(long).cast(pa.string())
    found = pc.extract_regex(text, r"^\s*[-+]?\d{7,15}(?P<last>\d{9})(?:\.0*)?\s*$")
    excess = _floats(pc.struct_field(found, "last")) - np.abs(values[long]).clip(max=LARGEST) % 1e9
    result = values.astype(np.complex128)
    result.imag[long] = np.nan_to_num((excess + 5e8) % 1e9 - 5e8) * np.sign(values[long])
    return result


def difference(values: Exact, others: Exact) -> Floats:
    return (values.real - others.real) + (values.imag - others.imag)


def rescale(values: Exact, knots: list[list[float]]) -> Floats:
    """Move the values near zero, where float32 tells them apart, and keep their order.

    A knot is a value and its remainder. The knots become consecutive whole numbers around zero,
    with straight lines between them and a slope of 1 outside. So a single knot is subtracted.
    """
    points = np.array([complex(*knot) for knot in knots])
    below = np.maximum(np.searchsorted(points, values, side="right") - 1, 0)
    widths = np.append(difference(points[1:], points[:-1]), 1)
    distance = difference(values, points[below])
    return below - len(points) // 2 + distance / np.where(distance < 0, 1, widths[below])


def to_text(number: Any) -> str:
    return np.format_float_positional(number + 0, trim="-")


def as_array(raw: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the values as one array, with one type for all text."""
    if pa.types.is_dictionary(raw.type):
        raw = raw.cast(raw.type.value_type)
    if raw.type in (pa.large_string(), pa.string_view(), pa.null()):
        raw = raw.cast(pa.string())
    if isinstance(raw, pa.ChunkedArray):
        return raw.chunk(0) if raw.num_chunks == 1 else raw.combine_chunks()
    return raw


def from_pandas(series: pd.Series) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        # A column of objects may mix numbers and text.
        return pa.array(series.astype("string"))


def _column_of(frame: Any, name: str) -> pa.Array:
    is_pandas = isinstance(frame, pd.DataFrame)
    keys = list(frame.columns) if is_pandas else frame.column_names
    found = [key for key in keys if key == name] or [k for k in keys if str(k).strip() == name]
    if not found:
        raise ValueError(f'the model needs a column "{name}"')
    return as_array(from_pandas(frame[found[0]]) if is_pandas else frame[found[0]])


def _floats(raw: pa.Array) -> Floats:
    return _cast(raw, pa.float64()).to_numpy(zero_copy_only=False)


def _cast(raw: pa.Array, to: pa.DataType) -> pa.Array:
    if len(raw) > 10_000:
        # Arrow is slow to fail on many values, so a few are tried first.
        raw[:100].cast(to, safe=False)
    return raw.cast(to, safe=False)


def _null_if_in(text: pa.Array, spellings: list[str]) -> pa.Array:
    return pc.if_else(pc.is_in(text, pa.array(spellings)), None, text)


def _typed_numbers(raw: pa.Array) -> Floats:
    if pa.types.is_date(raw.type):
        raw = raw.cast(pa.timestamp("ms"))
    if pa.types.is_decimal(raw.type):
        # Arrow's direct cast is not correctly rounded.
        raw = raw.cast(pa.string())
    if not pa.types.is_temporal(raw.type):
        return _floats(raw)
    ticks = _floats(raw.view(pa.int64() if raw.type.bit_width == 64 else pa.int32()))
    seconds = ticks / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[raw.type.unit]
    return seconds / 86400 if pa.types.is_timestamp(raw.type) else seconds


def _days(text: pd.Series, date_format: str) -> pd.Series:
    """Read dates in this format, with or without a time of day, or else in ISO's."""
    clocks = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
    has_time = date_format == "ISO8601" or "%H" in date_format or "%I" in date_format
    formats = [date_format] if has_time else [date_format + clock for clock in clocks]
    days = pd.Series(np.nan, index=text.index)
    for each in [*formats, "ISO8601"]:
        # ISO's parser would take a bare number for a year.
        rest = text[days.isna() & (text.str.contains(r"^\d{4}[-/.]\d") | (each != "ISO8601"))]
        if rest.empty:
            continue
        times = pd.to_datetime(rest, format=each, errors="coerce", utc=True).dt.as_unit("us")
        days[rest.index] = (times - EPOCH).dt.total_seconds() / 86400
    return days


def _numbers(text: pa.Array, decimal: str, unit: str) -> Floats:
    """Read numbers as spreadsheets show them. Anything else becomes NaN."""
    thousands = "," if decimal == "." else "."
    if not unit and not pc.any(pc.match_substring(text, thousands)).as_py():
        with suppress(pa.ArrowInvalid):
            return _floats(pc.replace_substring(text, decimal, "."))
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    if unit:
        text = pc.utf8_trim_whitespace(pc.replace_substring(text, unit, "", max_replacements=1))
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.*\d)-$", r"-\1\2")
    mark = f"[{thousands} ']"
    digits = rf"(\d+|[1-9]\d{{0,2}}({mark}\d{{3}})+)([{decimal}]\d*)?|[{decimal}]\d+"
    valid = pc.match_substring_regex(text, rf"(?i)^[-+]?(({digits})(e[-+]?\d+)?|inf(inity)?)$")
    text = pc.replace_substring_regex(pc.if_else(valid, text, None), mark, "")
    return _floats(pc.replace_substring(text, decimal, "."))
