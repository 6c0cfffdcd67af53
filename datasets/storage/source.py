"""A table as it was found: named columns that are read a piece at a time."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import pyarrow as pa

from boostbench.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Source:
    name: str
    """For messages, and so without credentials."""
    columns: list[str]
    read: Callable[[list[str]], Iterator[pa.Table]]
    """Yield the rows of these columns, in order, in pieces of any modest size."""
    untyped: frozenset[str] = frozenset()
    """The columns that are text only because their format has no other type."""
    separator: str = ","
    notes: list[str] = field(default_factory=list)
    """Reading may add to these."""


def in_blocks(pieces: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """Yield the same rows in blocks of one size, so that nothing depends on how they were cut."""
    held: list[pa.Table] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count >= rows:
            table, count = _joined(held), count % rows
            yield from (table.slice(at, rows) for at in range(0, len(table) - count, rows))
            held = [table.slice(len(table) - count)]
    if count:
        yield _joined(held)


def ahead(blocks: Iterator[T]) -> Iterator[T]:
    """Make the next block on another thread while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def _joined(tables: list[pa.Table]) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise InputError(f"the files disagree about a column's type: {error}") from None
