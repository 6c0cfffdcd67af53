"""An input table: named columns that are read a piece at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import pyarrow as pa

from boostbench.datasets.column_names import listed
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
    roles: dict[str, str] = field(default_factory=dict)
    """The columns that the format itself declares, by key: `query` and `weight`."""
    vectors: dict[str, int] = field(default_factory=dict)
    """The size of each Spark ML vector column. `columns` has `name[0]`, ... in its place."""

    def __post_init__(self) -> None:
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise InputError(f"{self.name} has two columns called {listed(twice)}. Rename one.")


def rebatch(pieces: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """Yield the same rows in blocks of one size, so that nothing depends on the pieces' sizes."""
    pending: list[pa.Table] = []
    count = 0
    for piece in pieces:
        pending.append(piece)
        count += len(piece)
        if count >= rows:
            table, count = _joined(pending), count % rows
            yield from (table.slice(at, rows) for at in range(0, len(table) - count, rows))
            pending = [table.slice(len(table) - count)]
    if count:
        yield _joined(pending)


def prefetch(blocks: Iterator[T]) -> Iterator[T]:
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
