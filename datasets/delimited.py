"""CSV and its kin, as people save them. Every cell is read as text, and typed later."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from boostbench.datasets.encoding import MISSING, plain
from boostbench.datasets.files import File
from boostbench.datasets.names import counted, fold, quoted
from boostbench.datasets.source import Source
from boostbench.datasets.spec import DataSpec
from boostbench.errors import InputError

SEPARATORS = ",;\t|"
HEAD_BYTES = 1 << 20
HEAD_ROWS = 100
BLOCK_BYTES = 4 << 20
TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    titles: int
    """How many lines of text stand above the header."""
    start: int
    """Where the rows begin, in bytes."""
    fit: tuple[bool, bool, int]
    """Greater for the likelier reading."""


def delimited(file: File, spec: DataSpec) -> Source:
    with _open(file, spec) as stream:
        head = stream.read(HEAD_BYTES)
        if len(head) == HEAD_BYTES:
            head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head
        lines = list(io.StringIO(head.decode(), newline=""))
    if not any(line.strip("\ufeff \t\r\n") for line in lines):
        raise InputError(f"{file.name} is empty.")
    layouts = [found for mark in SEPARATORS if (found := _layout(lines, mark, spec))]
    if not layouts:
        raise InputError(f"{file.name} has no line of column names.")
    layout = max(layouts, key=lambda layout: layout.fit)
    notes = [f"Skipped {counted(layout.titles, 'line')} above the header of {file.name}."]
    notes *= bool(layout.titles)

    def read(columns: list[str]) -> Iterator[pa.Table]:
        with _open(file, spec) as stream:
            stream.read(layout.start)
            pieces = (_without_blank_rows(piece) for piece in _pieces(stream, layout, file.name))
            for piece in _without_total(pieces, file.name, notes):
                yield piece.select(columns)

    return Source(file.name, layout.names, read, frozenset(layout.names), layout.separator, notes)


@contextmanager
def _open(file: File, spec: DataSpec) -> Iterator[pa.NativeFile]:
    with file.open() as stream:
        try:
            yield pa.transcoding_input_stream(stream, spec.encoding or "utf-8", "utf-8")
        except (UnicodeError, pa.ArrowInvalid) as error:
            if isinstance(error, pa.ArrowInvalid) and "invalid UTF8" not in str(error):
                raise
            raise InputError(
                f"{file.name} is not {spec.encoding or 'UTF-8'} text. Save it as UTF-8, "
                'or name its encoding in a suite: encoding = "cp1252".'
            ) from None


def _layout(lines: list[str], separator: str, spec: DataSpec) -> Layout | None:
    """Find the header: the fullest line that names the target or, failing that, the fullest."""
    unmarked = [lines[0].removeprefix("\ufeff"), *lines[1:]]
    reader = csv.reader(unmarked, delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):
        for cells in islice(reader, HEAD_ROWS):
            if any(cells := [cell.strip() for cell in cells]):
                rows.append((cells, reader.line_num))
    if not rows:
        return None
    width = Counter(len(cells) for cells, _ in reversed(rows)).most_common(1)[0][0]
    if spec.header:
        return Layout(separator, spec.header, 0, 0, (True, width == len(spec.header), width))
    target = fold(spec.target)

    def likelihood(index: int) -> tuple[bool, bool, int]:
        cells = rows[index][0]
        named = len(cells) > 1 and target in map(fold, cells)
        # One name may be absent, above the index that pandas and R write.
        return named, len(cells) == width > 1, min(sum(map(bool, cells)), len(cells) - 1)

    titles = max(range(len(rows)), key=likelihood)
    if not likelihood(titles)[0]:
        full = [i for i, (cells, _) in enumerate(rows) if 2 * sum(map(bool, cells)) > width]
        titles = next((i for i in full if len(rows[i][0]) == width), titles)
    cells, end = rows[titles]
    names = [cell or f"Unnamed: {index}" for index, cell in enumerate(cells)]
    return Layout(separator, names, titles, len("".join(lines[:end]).encode()), likelihood(titles))


def _pieces(stream: pa.NativeFile, layout: Layout, name: str) -> Iterator[pa.Table]:
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" \t`{layout.separator}"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        reader = pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=BLOCK_BYTES, column_names=layout.names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(layout.names, pa.string()),
                null_values=MISSING,
                strings_can_be_null=True,
            ),
        )
        for batch in reader:
            _check_quotes(batch, layout, name)
            yield pa.table(batch)
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            raise InputError(
                f"{name}: row {row.number:,} has {counted(row.actual_columns, 'cell')}, but there "
                f"are {row.expected_columns} columns: {quoted(row.text)}. Mend or remove the row."
            ) from None
        if "straddl" in str(error):
            raise InputError(f"{name}: a quote is not closed, or a row is over 4 MB.") from None
        if "Empty CSV" not in str(error):
            raise


def _check_quotes(batch: pa.RecordBatch, layout: Layout, name: str) -> None:
    """Refuse a cell that has swallowed the rows after it, through a quote that is not closed."""
    for column, cells in zip(layout.names, batch.columns, strict=True):
        data = cells.buffers()[2]
        if data is None or not (np.frombuffer(data, np.uint8) == ord("\n")).any():
            continue
        for cell in cells.filter(pc.match_substring(cells, "\n")).to_pylist():
            counts = [line.count(layout.separator) for line in re.split("\r?\n", cell)]
            whole = counts[1:-1] or [counts[0] + counts[-1]]
            if set(whole) == {len(layout.names) - 1} and len(counts) > 2:
                raise InputError(
                    f'{name}: a quote in column "{column}" is not closed, so that one cell holds '
                    f"{len(counts) - 1:,} rows: {quoted(cell)}. Close or remove the quote."
                )


def _without_blank_rows(table: pa.Table) -> pa.Table:
    """Drop the rows of bare separators that spreadsheets write for empty rows."""
    blank = None
    for cells in table.columns:
        empty = pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def _without_total(pieces: Iterator[pa.Table], name: str, notes: list[str]) -> Iterator[pa.Table]:
    """Drop a last row that calls itself the total, unless that word is an ordinary value."""
    last = None
    for piece in filter(len, pieces):
        if last is not None:
            yield last
        last = piece
    if last is None:
        return
    for cells in map(plain, last.columns):
        if (word := cells[-1].as_py()) is None:
            continue
        if TOTAL.fullmatch(fold(word)) and pc.sum(pc.equal(cells, word)).as_py() == 1:
            notes.append(f"Left out the last row of {name}, which is marked {quoted(word)}.")
            last = last.slice(0, len(last) - 1)
            break
    yield last
