"""What a column holds, judged from the first block in which it has any values."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostbench.datasets.columns.precision import DistinctSample
from boostbench.datasets.encoding import (
    MISSING,
    PLACEHOLDERS,
    Column,
    Floats,
    Kind,
    Unreadable,
    plain,
)
from boostbench.datasets.names import listed, quoted
from boostbench.datasets.spec import DataSpec
from boostbench.errors import InputError

# With more distinct numbers than this, a column is a measurement and not a set of codes.
FEW = 20
DAY_FIRST = ["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"]
MONTH_FIRST = ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"]
UNMISTAKABLE = ["ISO8601", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"]
UNMISTAKABLE += ["%b %d, %Y", "%B %d, %Y", "%b %d %Y"]
UNIT = re.compile(
    r"[-(]?([$€£¥₹]) ?-?[\d.,]+\)?|[-+]?[\d., ]*\d ?([%$€£¥₹]|(?<= )[^\d\s]+|[a-z]{2,3})"
)
WITH_ANY_UNIT = r"^[-$€£]?\d[\d.,]* ?\D{1,8}$"
CLOCK = r"^\d+:\d\d(:\d\d(\.\d+)?)?$"
DATE_LIKE = r"^\d{4}-\d\d$|^\w+[-/. ]\w+(,? |[-/.])\d{2,4}|^\d{4}[-/]\d+[-/]"


@dataclass
class Inference:
    spec: DataSpec
    untyped: frozenset[str]
    separator: str
    decimal: str | None = None
    """The decimal mark of the columns that leave no doubt."""
    notes: dict[str, str] = field(default_factory=dict)
    settled: dict[str, Column] = field(default_factory=dict)
    """What an earlier attempt found out too late."""
    knots: dict[str, list[list[float]]] = field(default_factory=dict)
    """For the features that an earlier pass found float32 too coarse for."""

    def learn_decimal(self, block: pa.Table) -> None:
        columns = (plain(block[name][:1000]) for name in self.untyped & set(block.column_names))
        samples = [cells for cells in columns if pa.types.is_string(cells.type)]
        marks = [mark for mark in ".," if any(_shows_decimal(mark, text) for text in samples)]
        self.decimal = self.spec.decimal or (marks[0] if len(marks) == 1 else None)

    def column(self, name: str, cells: pa.Array, *, codes: bool = False) -> Column | None:
        """Return how to read a column, or None while it is empty. `codes` are never measured."""
        if name in self.settled:
            return self.settled[name]
        column = Column(name, _declared(cells.type) or "text", missing=self.spec.missing)
        if not pa.types.is_string(cells.type):
            return column if cells.null_count < len(cells) else None
        text = self._present(cells)
        if not len(text):
            return None
        if _fits(boolean := replace(column, kind="boolean"), text):
            return boolean
        if not codes:
            return self._date(column, text) or self._number(column, text, cells) or column
        if _fits(date := replace(column, kind="date"), text):
            return date if _matching(text, r"^\d{4}-\d\d-\d\d") == 1 else column
        number = replace(column, kind="number", decimal=self.decimal or ".")
        return number if name in self.untyped and _fits(number, text) else column

    def rescale(self, name: str, sample: DistinctSample) -> list[list[float]]:
        """Return the knots that a feature needs, if any, and keep them for the next pass."""
        if knots := sample.knots():
            self.knots[name] = knots
        return knots

    @property
    def rescaling_notes(self) -> list[str]:
        if not self.knots:
            return []
        return [f"Rescaled {listed(self.knots)}, in the same order: float32 would merge values."]

    def has_words(self, cells: pa.Array) -> bool:
        """Tell whether cells that say nothing of their kind, like "none", would be categories."""
        return pa.types.is_string(cells.type) and len(self._filled(cells)) > 0

    def _filled(self, cells: pa.Array) -> pa.Array:
        text = pc.utf8_trim_whitespace(cells.cast(pa.string()).drop_null())
        return text.filter(pc.invert(pc.is_in(text, pa.array(MISSING + self.spec.missing))))

    def _present(self, cells: pa.Array) -> pa.Array:
        text = self._filled(cells)
        return text.filter(pc.invert(pc.is_in(pc.utf8_lower(text), pa.array(PLACEHOLDERS))))

    def _date(self, column: Column, text: pa.Array) -> Column | None:
        few = text[:100]
        if self.spec.date_format:
            named = replace(column, kind="date", date_format=self.spec.date_format)
            if _share(named, few) > 0.9:
                return named
        if _matching(few, CLOCK) > 0.9:
            return replace(column, kind="time")
        if _matching(few, DATE_LIKE) < 0.5 or _fits(Column("", "number"), few):
            return None
        if _fits(iso := replace(column, kind="date"), text):
            return iso
        formats = UNMISTAKABLE + DAY_FIRST + MONTH_FIRST
        dates = [replace(column, kind="date", date_format=each) for each in formats]
        shares = [(_share(date, text), date) for date in dates if _share(date, few) > 0.9]
        best = [date for share, date in shares if share == max(s for s, _ in shares)]
        if len(best) > 1 and best[0].date_format in DAY_FIRST:
            raise InputError(
                f'column "{column.name}" has dates like {quoted(text[0])}, with either the day or '
                f'the month first. Say which in a suite: date_format = "{best[0].date_format}" '
                f'or "{best[1].date_format}".'
            )
        if not best and _matching(few, r"\b(19|20)\d\d\b") > 0.5:
            self._note(column, "if it holds dates, they are in no one known format (date_format)")
        return best[0] if best else None

    def _number(self, column: Column, text: pa.Array, cells: pa.Array) -> Column | None:
        if not _matching(text, r"\p{Nd}"):
            return None
        number = self._notation(replace(column, kind="number"), text)
        values, bad = number.parse(text)
        odd, typed = text.filter(bad), column.name not in self.untyped
        if not typed and _is_dirty(values[~bad], odd):
            number.values(cells)
        if bad.mean() > 0.5:
            if _matching(text, WITH_ANY_UNIT) > 0.9 and len(text.unique()) > FEW:
                self._note(column, f"its numbers have different units, as in {quoted(odd[0])}")
        elif len(odd):
            self._note(column, f"it mixes numbers with text such as {quoted(odd[0])}")
        elif typed:
            self._note(column, "it holds numbers, but its type is text")
        elif _are_codes(text):
            self._note(column, f"it has codes with leading zeros, such as {quoted(pc.min(text))}")
        else:
            self.notes.pop(column.name, None)
            if unit := number.unit:
                self.notes[column.name] = f'Read "{column.name}" as numbers, in {quoted(unit)}.'
            return number
        return None

    def _notation(self, number: Column, text: pa.Array) -> Column:
        """Choose the unit and the decimal mark that read the most cells."""
        if found := UNIT.fullmatch(unicodedata.normalize("NFKC", text[0].as_py())):
            unit = found[1] or found[2]
            if _matching(pc.utf8_normalize(text, "NFKC"), re.escape(unit)) > 0.5:
                number = replace(number, unit=unit)
        if self.spec.decimal:
            return replace(number, decimal=self.spec.decimal)
        usual = replace(number, decimal=self.decimal or ".")
        other = replace(number, decimal="," if usual.decimal == "." else ".")
        values, bad = usual.parse(text)
        if not bad.any() and (self.decimal or self.separator == ","):
            return usual
        others, other_bad = other.parse(text)
        if bad.any() or other_bad.any():
            return usual if bad.sum() <= other_bad.sum() else other
        if (differ := values != others).any() and number.name in self.untyped:
            example = text.filter(differ)[0].as_py()
            if self.separator == ";" or "," in example:
                raise InputError(
                    f'column "{number.name}" has numbers like {quoted(example)}, whose mark could '
                    'be for decimals or thousands. Say which in a suite: decimal = "." or ",".'
                )
        return usual

    def _note(self, column: Column, reason: str) -> None:
        self.notes[column.name] = f'Read "{column.name}" as categories: {reason}.'


def is_readable(datatype: pa.DataType) -> bool:
    return _declared(datatype) is not None


def explain(error: Unreadable, source: str, start: int) -> InputError:
    column = error.column
    return InputError(
        f'{source}, row {start + error.index + 1:,}: column "{column.name}" holds {column.kind}s, '
        f"but has {quoted(error.value)} here. Mend the cell or, in a suite, list it under "
        "missing, or the column under categorical or drop."
    )


def _declared(datatype: pa.DataType) -> Kind | None:
    types = pa.types
    tests: dict[Kind, tuple[Callable[[pa.DataType], bool], ...]] = {
        "number": (types.is_integer, types.is_floating, types.is_decimal, types.is_duration),
        "boolean": (types.is_boolean,),
        "date": (types.is_date, types.is_timestamp),
        "time": (types.is_time,),
        "text": (types.is_string,),
    }
    return next((kind for kind in tests if any(test(datatype) for test in tests[kind])), None)


def _fits(column: Column, text: pa.Array) -> bool:
    return _share(column, text[:10]) == 1 and _share(column, text) == 1


def _share(column: Column, text: pa.Array) -> float:
    return 1 - column.parse(text)[1].sum() / max(len(text), 1)


def _matching(text: pa.Array, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(text, pattern)).as_py()


def _shows_decimal(mark: str, text: pa.Array) -> bool:
    """Tell whether these are numbers in which the mark cannot stand between thousands."""
    if not pc.any(pc.match_substring(text, mark)).as_py():
        return False
    other = "," if mark == "." else "."
    with_mark, with_other = (Column("", "number", decimal=each) for each in (mark, other))
    return _fits(with_mark, text) and not _fits(with_other, text)


def _is_dirty(numbers: Floats, odd: pa.Array) -> bool:
    """Tell a measurement with some bad cells from categories, of which some are numbers."""
    if len(np.unique(numbers)) <= FEW:
        return len(odd) == 1 < len(numbers)
    return 0 < len(odd) <= 0.05 * len(numbers) or 0 < len(odd.unique()) <= 2


def _are_codes(text: pa.Array) -> bool:
    """Tell postcodes from numbers that are padded, like the hour 07 and the time 0730."""
    return _matching(text, r"^\d{5,}$") == 1 and _matching(text, "^0") > 0
