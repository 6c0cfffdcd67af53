"""Excel workbooks. A sheet is read as the CSV file that it would be saved as, with every digit.

So its titles, totals and text among numbers are treated as they are there.
"""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from boostbench.datasets import limits
from boostbench.datasets.column_names import fold, listed, quoted
from boostbench.datasets.formats.csv.layout import ROWS, first_full_row
from boostbench.datasets.formats.csv.reader import csv_source
from boostbench.datasets.formats.spool import temporary_file
from boostbench.datasets.formats.text import number_text
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.files import File
from boostbench.datasets.storage.source import Source
from boostbench.errors import InputError


@dataclass(frozen=True)
class SheetAsCsv(File):
    @cached_property
    def content(self) -> IO[bytes]:
        return temporary_file(self)

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        with open(self.content.fileno(), "rb", closefd=False) as stream:
            stream.seek(0)
            yield pa.PythonFile(stream, mode="r")


def open_excel(files: list[File], spec: DataSpec) -> Iterator[Source]:
    return (_source(file, spec) for file in files)


def _source(file: File, spec: DataSpec) -> Source:
    sheet, others = _choose(_sheets(file), file.name, spec.target)
    saved = SheetAsCsv(file.system, file.path, file.name, file.location)
    _write_csv(sheet, spec.decimal or ".", saved.content)
    source = csv_source(saved, spec.model_copy(update={"encoding": None}))
    if others:
        source.notes.append(f"Read the sheet {quoted(sheet.name)} of {file.name}, not {others}.")
    return source


def _sheets(file: File) -> list[Any]:
    """Return the visible sheets that have any cells."""
    from python_calamine import (
        CalamineError,
        PasswordError,
        SheetTypeEnum,
        SheetVisibleEnum,
        load_workbook,
    )

    with file.open() as stream:
        content = io.BytesIO(stream.read())
    try:
        with load_workbook(content) as book:
            shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            names = [
                each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown
            ]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    except PasswordError:
        raise InputError(f"{file.name} has a password. Save it without one.") from None
    except CalamineError as error:
        raise InputError(
            f"cannot read {file.name} as an Excel workbook: {error}. Is it damaged or truncated?"
        ) from None
    if not (filled := [sheet for sheet in sheets if sheet.height]):
        empty = f"the sheet {listed(names)} is" if len(names) == 1 else "every visible sheet is"
        raise InputError(f"{file.name}: {empty} empty.")
    return filled


def _choose(sheets: list[Any], name: str, target: str) -> tuple[Any, str]:
    """Return the sheet whose header has the target, or else the largest, and list the others."""
    having = [sheet for sheet in sheets if fold(target) in map(fold, _header(sheet))]
    if len(having) > 1:
        raise InputError(
            f"{name} has a column {quoted(target)} in the sheets {listed(s.name for s in having)}. "
            "Hide all but one, or save that one as a file of its own."
        )
    chosen = max(having or sheets, key=lambda sheet: sheet.height * sheet.width)
    return chosen, listed(sheet.name for sheet in sheets if sheet is not chosen)


def _header(sheet: Any) -> list[str]:
    rows = [[str(cell) for cell in row] for row in islice(sheet.iter_rows(), ROWS)]
    return rows[first_full_row(rows, sheet.width)]


def _write_csv(sheet: Any, decimal: str, stream: IO[bytes]) -> None:
    rows, options = _unmerged(sheet), pyarrow.csv.WriteOptions(include_header=False)
    while block := list(islice(rows, limits.block_rows(64 * sheet.width))):
        columns = [_as_text(cells, decimal) for cells in zip(*block, strict=True)]
        pyarrow.csv.write_csv(pa.table(columns, [""] * len(columns)), stream, options)
    stream.flush()


def _as_text(cells: Sequence[Any], decimal: str) -> pa.Array:
    kinds = set(map(type, cells))
    if kinds == {float}:
        return number_text(pa.array(cells, pa.float64()), decimal)
    if timedelta in kinds:
        cells = [cell.total_seconds() if type(cell) is timedelta else cell for cell in cells]
    numbers = pa.array([cell if type(cell) is float else None for cell in cells], pa.float64())
    others = pa.array([None if type(cell) is float else str(cell) for cell in cells], pa.string())
    return pc.coalesce(others, number_text(numbers, decimal))


def _unmerged(sheet: Any) -> Iterator[list[Any]]:
    """Yield the rows, with each value that is merged down a column repeated in all its rows."""
    continued = defaultdict(list)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if left == right and sheet.start[1] <= left <= sheet.end[1]:
            for number in range(top + 1, min(bottom, sheet.end[0]) + 1):
                continued[number].append(left - sheet.start[1])
    above: list[Any] = [""] * sheet.width
    for number, row in enumerate(sheet.iter_rows()):
        for column in continued.get(number, ()):
            row[column] = above[column]
        yield (above := row)
