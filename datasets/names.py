"""Finding a column by the name that the user typed, and naming columns in messages."""

import unicodedata
from collections.abc import Iterable, Sequence

from boostbench.errors import InputError, suggest


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def find(names: Iterable[str], columns: Sequence[str], where: str) -> list[str]:
    """Return the columns of these names: as typed or, if only one fits, in another letter case."""
    exact = set(columns)
    folded: dict[str, list[str]] = {}
    for column in columns:
        folded.setdefault(fold(column), []).append(column)
    found = []
    for name in names:
        near = [name] if name in exact else folded.get(fold(name), [])
        if not near:
            raise InputError(f'no column "{name}" in {where}. {suggest(name, columns)}')
        if len(near) > 1:
            raise InputError(f'"{name}" could be {listed(near)} in {where}. Type it exactly.')
        found.append(near[0])
    return found


def listed(values: Iterable[object], most: int = 8) -> str:
    items = list(values)
    shown = ", ".join(quoted(item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def quoted(value: object, most: int = 60) -> str:
    """Quote a cell on one short line, with nothing in it that a terminal would obey."""
    text = str(value)
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:most])
    return f'"{shown}{"..." if len(text) > most else ""}"'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
