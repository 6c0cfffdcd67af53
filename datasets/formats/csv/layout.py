"""Finding the separator and the line of column names in the first lines of a text file."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from boostbench.datasets.column_names import fold

SEPARATORS = ",;\t|"
ROWS = 100
NO_HEADER = ["none"]
NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    titles: int
    """How many lines of text are above the header."""
    start: int
    """Where the rows begin, in bytes."""
    padded_quotes: bool
    """Whether there are spaces between a separator and a quote."""
    fit: tuple[bool, bool, int]
    """A score: the layout with the highest is chosen."""
    width: int
    """How many fields most rows have."""
    names_are_data: bool = False
    """Whether the line that was taken for the header looks like one more row."""


def find_layout(lines: list[str], target: str, names: list[str] | None) -> Layout | None:
    """Return how the lines are laid out. `names` are those of a file without a header."""
    if names and [*map(fold, names)] == NO_HEADER:
        return _numbered_layout(lines)
    layouts = [_layout(lines, separator, fold(target), names) for separator in SEPARATORS]
    best = max(filter(None, layouts), key=lambda layout: layout.fit, default=None)
    # Spaces are a last resort, since they also occur inside fields.
    if best is None or not (best.width != len(best.names) if names else len(best.names) == 1):
        return best
    spaced = _layout(lines, " ", fold(target), names)
    return spaced if spaced and (not names or best.width == 1 or spaced.fit[1]) else best


def _numbered_layout(lines: list[str]) -> Layout | None:
    """Name the columns by position. The separator is the first that splits the rows evenly."""
    # Commas and spaces come last, since they also occur inside fields.
    widths = {each: Counter(map(len, _rows(lines, each, True)[0])) for each in "\t;|, "}
    if not widths[","]:
        return None
    usual = {each: counts.most_common(1)[0] for each, counts in widths.items() if counts}
    even = (e for e, (width, rows) in usual.items() if width > 1 and rows > widths[e].total() / 2)
    separator = next(even, ",")
    names = [f"column{number + 1}" for number in range(usual[separator][0])]
    return _layout(lines, separator, "", names)


def _layout(
    lines: list[str], separator: str, target: str, names: list[str] | None
) -> Layout | None:
    rows, ends = _rows(lines, separator, skip_spaces=True)
    if not rows:
        return None
    padded = rows != _rows(lines, separator, skip_spaces=False)[0]
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    if names:
        if all(fields[len(names) :] == [""] for fields in rows):
            names = [*names, f"Unnamed: {len(names)}"]
        return Layout(separator, names, 0, 0, padded, (True, width == len(names), width), width)
    at = _header(rows, width, target)
    fields = _fitted(rows[at], rows[at + 1 :])
    fit = (_names_target(fields, target), len(fields) == width > 1, len(fields))
    names = [field or f"Unnamed: {index}" for index, field in enumerate(fields)]
    start = len("".join(lines[: ends[at]]).encode())
    is_data = _is_data_row(fields, rows[at + 1 :], target)
    return Layout(separator, names, at, start, padded, fit, width, is_data)


def _is_data_row(fields: list[str], rows: list[list[str]], target: str) -> bool:
    # pandas names columns 0, 1, 2 and so on, after the empty name of its index.
    filled = [field for field in fields if field]
    if len(filled) > 2 and filled in (_numbered(len(filled), 0), _numbered(len(filled), 1)):
        return False
    others = [row for row in rows if row != fields]
    recurs = [any(row[i : i + 1] == [field] for row in others) for i, field in enumerate(fields)]
    like_data = [
        bool(field and (again or NUMBER.fullmatch(field)))
        for field, again in zip(fields, recurs, strict=True)
    ]
    folded = [fold(field) for field in fields]
    if target not in folded:
        return 2 * sum(like_data) >= len(filled)
    return recurs[folded.index(target)] and sum(like_data) == len(filled) > 2


def _numbered(count: int, first: int) -> list[str]:
    return [str(number) for number in range(first, first + count)]


def _rows(lines: list[str], separator: str, skip_spaces: bool) -> tuple[list[list[str]], list[int]]:
    """Return the first rows that are not blank, and the line that each ends on."""
    unmarked = [lines[0].removeprefix("\ufeff"), *lines[1:]]
    reader = csv.reader(unmarked, delimiter=separator, skipinitialspace=skip_spaces)
    rows, ends = [], []
    # A field too long for this reader ends the sample, which has the header by then.
    with suppress(csv.Error):
        for fields in islice(reader, ROWS):
            if any(fields := [field.strip() for field in fields]):
                rows.append(fields)
                ends.append(reader.line_num)
    return rows, ends


def first_full_row(rows: list[list[str]], width: int) -> int:
    full = [2 * sum(map(bool, fields)) > width and len(fields) >= width - 1 for fields in rows]
    return full.index(True) if True in full else 0


def _header(rows: list[list[str]], width: int, target: str) -> int:
    """Return the fullest row that names the target or, failing that, the first full row."""
    first = first_full_row(rows, width)

    def is_data(at: int) -> bool:
        # A label may be spelled like the target: "fraud".
        column = [fold(field) for field in rows[at]].index(target)
        others = [fields[column : column + 1] for fields in rows if fields != rows[at]]
        return any(map(NUMBER.fullmatch, rows[at])) or [rows[at][column]] in others[first + 1 :]

    named = [at for at, fields in enumerate(rows) if _names_target(fields, target)]
    named = [at for at in named if at <= first or not is_data(at)]
    return max(named, key=lambda at: sum(map(bool, rows[at])), default=first)


def _names_target(fields: list[str], target: str) -> bool:
    return len(fields) > 1 and target in map(fold, fields)


def _fitted(names: list[str], rows: list[list[str]]) -> list[str]:
    """Allow for a separator that ends only the header, or only the rows."""
    if rows and all(fields[len(names) :] == [""] for fields in rows):
        return [*names, ""]
    if rows and not names[-1] and all(len(fields) == len(names) - 1 for fields in rows):
        return names[:-1]
    return names
