"""What a column holds, judged from the first block in which it has any values."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostbench.datasets.encoding import MISSING, PLACEHOLDERS, Column, Kind, Unreadable
from boostbench.datasets.names import quoted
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


@dataclass
class Inference:
    spec: DataSpec
    untyped: frozenset[str]
    separator: str
    decimal: str | None = None
    """The decimal mark of the columns that leave no doubt."""
    notes: dict[str, str] = field(default_factory=dict)

    def learn_decimal(self, block: pa.Table) -> None:
        marks = set()
        for name in self.untyped.intersection(block.column_names):
            text = self._present(block[name].slice(0, 1000).combine_chunks())
            fits = [mark for mark in ".," if _fits(Column(name, "number", decimal=mark), text)]
            marks.update(fits if len(fits) == 1 else [])
        self.decimal = self.spec.decimal or (marks.pop() if len(marks) == 1 else None)

    def column(self, name: str, cells: pa.Array, *, codes: bool = False) -> Column | None:
        """Return how to read a column, or None while it is empty. `codes` are never measured."""
        column = Column(name, _declared(cells.type) or "text", missing=self.spec.missing)
        if not pa.types.is_string(cells.type):
            return column if cells.null_count < len(cells) else None
        text = self._present(cells)
        if not len(text):
            return None
        if _fits(boolean := replace(column, kind="boolean"), text):
            return boolean
        if codes:
            numeric = name in self.untyped and _fits(Column(name, "number"), text)
            return replace(column, kind="number") if numeric and not _padded(text) else column
        return self._date(column, text, cells) or self._number(column, text, cells) or column

    def _present(self, cells: pa.Array) -> pa.Array:
        text = pc.utf8_trim_whitespace(cells.cast(pa.string()).drop_null())
        absent = pc.is_in(text, pa.array(MISSING + self.spec.missing))
        absent = pc.or_(absent, pc.is_in(pc.utf8_lower(text), pa.array(PLACEHOLDERS)))
        return text.filter(pc.invert(absent))

    def _date(self, column: Column, text: pa.Array, cells: pa.Array) -> Column | None:
        if self.spec.date_format:
            named = replace(column, kind="date", date_format=self.spec.date_format)
            if _share(named, text[:100]) > 0.9:
                return named
        if _matching(text[:100], r"^\d+:\d\d(:\d\d(\.\d+)?)?$") > 0.9:
            return replace(column, kind="time")
        if (
            _matching(text[:100], r"^\d{4}-\d\d$|^\w+[-/. ]\w+(,? |[-/.])\d{2,4}|^\d{4}[-/]\d+[-/]")
            < 0.9
        ):
            return None
        formats = UNMISTAKABLE + DAY_FIRST + MONTH_FIRST
        dates = [replace(column, kind="date", date_format=each) for each in formats]
        shares = [(_share(d, text), d) for d in dates if _share(d, text[:100]) > 0.9]
        best = [date for share, date in shares if share == max(s for s, _ in shares)]
        if len(best) > 1 and best[0].date_format in DAY_FIRST:
            raise InputError(
                f'column "{column.name}" has dates like {quoted(text[0])}, with either the day or '
                f'the month first. Say which in a suite: date_format = "{best[0].date_format}" '
                f'or "{best[1].date_format}".'
            )
        return best[0] if best else None

    def _number(self, column: Column, text: pa.Array, cells: pa.Array) -> Column | None:
        number = self._notation(replace(column, kind="number"), text)
        values, bad = number.parse(text)
        if bad.mean() > 0.5:
            if _matching(text, r"^[-$€£]?\d[\d.,]* ?\D{1,8}$") > 0.9 and len(text.unique()) > FEW:
                self._note(column, f"its numbers have different units, as in {quoted(text[0])}")
            return None
        if column.name not in self.untyped:
            self._note(column, "it holds numbers, but its type is text")
        elif bad.any():
            many = len(np.unique(values[~bad])) > FEW
            odd = text.filter(bad)
            if len(odd) == 1 or (many and (bad.mean() <= 0.05 or len(odd.unique()) <= 2)):
                number.values(cells)
            self._note(column, f"it mixes numbers with text such as {quoted(odd[0])}")
        elif _padded(text) and len(pc.utf8_length(text).unique()) == 1 and len(str(text[0])) > 4:
            self._note(column, f"it has codes with leading zeros, such as {quoted(pc.min(text))}")
        else:
            if number.unit:
                self.notes[column.name] = (
                    f'Read "{column.name}" as numbers, in {quoted(number.unit)}.'
                )
            return number
        return None

    def _notation(self, number: Column, text: pa.Array) -> Column:
        """Choose the unit and the decimal mark that read the most cells."""
        if found := UNIT.fullmatch(unicodedata.normalize("NFKC", text[0].as_py())):
            with_unit = replace(number, unit=found[1] or found[2])
            if (
                pc.mean(pc.match_substring(pc.utf8_normalize(text, "NFKC"), with_unit.unit)).as_py()
                > 0.5
            ):
                number = with_unit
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


def _padded(text: pa.Array) -> bool:
    return _matching(text, r"^0\d+$") > 0
