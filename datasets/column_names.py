"""Finding a column by the name that the user typed, and naming columns in messages."""

import unicodedata
from collections.abc import Iterable, Sequence

from boostbench.errors import InputError, suggest


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def find(names: Iterable[str], columns: Sequence[str], where: str) -> list[str]:
    """Return the columns of these names. Letter case is ignored if that is unambiguous."""
    exact = set(columns)
    folded: dict[str, list[str]] = {}
    for column in columns:
        folded.setdefault(fold(column), []).append(column)
    found = []
    for name in names:
        matches = [name] if name in exact else folded.get(fold(name), [])
        if not matches:
            raise InputError(f'no column "{name}" in {where}. {suggest(name, columns)}')
        if len(matches) > 1:
            raise InputError(f'"{name}" could be {listed(matches)} in {where}. Type it exactly.')
        found.append(matches[0])
    return found


def listed(values: Iterable[object], limit: int = 8) -> str:
    items = list(values)
    shown = ", ".join(quoted(item) for item in items[:limit])
    return shown + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def quoted(value: object, limit: int = 60) -> str:
    """Quote a value on one short line, with control characters escaped."""
    text = str(value)
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:limit])
    return f'"{shown}{"..." if len(text) > limit else ""}"'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
