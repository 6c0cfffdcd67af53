"""CSV and other delimited text. Every field is read as text, and typed later."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from boostbench.datasets import limits
from boostbench.datasets.column_names import counted, fold, listed, quoted
from boostbench.datasets.encoding import MISSING, MISSING_WORDS, as_array
from boostbench.datasets.formats.csv.layout import Layout, find_layout
from boostbench.datasets.formats.text import open_text
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.files import File
from boostbench.datasets.storage.source import Source
from boostbench.errors import InputError, suggest

BLOCK_BYTES = 4 << 20
TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt")


def open_csv(files: list[File], spec: DataSpec) -> Iterator[Source]:
    return (csv_source(file, spec) for file in files)


def csv_source(file: File, spec: DataSpec) -> Source:
    layout = find_layout(_first_lines(file, spec), spec.target, spec.header)
    if layout is None:
        raise InputError(f"{file.name} is empty.")
    _check_header(layout, file, spec)
    notes = []
    if layout.titles:
        notes.append(f"Skipped {counted(layout.titles, 'line')} above the header of {file.name}.")

    def read(columns: list[str]) -> Iterator[pa.Table]:
        with open_text(file, spec) as stream:
            stream.read(layout.start)
            parse = _padded_pieces if layout.padded_quotes else _pieces
            pieces = (
                _data_rows(p, layout, file.name, notes) for p in parse(stream, layout, file.name)
            )
            for piece in _without_total(pieces, file.name, notes):
                yield piece.select(columns)

    return Source(file.name, layout.names, read, frozenset(layout.names), layout.separator, notes)


def _check_header(layout: Layout, file: File, spec: DataSpec) -> None:
    if spec.header and layout.width != len(layout.names):
        raise InputError(
            f"header has {counted(len(spec.header), 'name')}, but the rows of {file.name} have "
            f"{counted(layout.width, 'field')}."
        )
    if layout.names_are_data and fold(spec.target) not in map(fold, file.partitions):
        hint = suggest(spec.target, layout.names)
        raise InputError(
            f"{file.name} seems to have no header: its first line is {listed(layout.names)}. "
            f"Name its {counted(len(layout.names), 'column')}, {quoted(spec.target)} among them, "
            'with --header a,b,... or in a suite header = ["a", "b", ...]. The header "none" names '
            f"them column1, column2 and so on.{f' {hint}' if hint.startswith('Did') else ''}"
        )


def _first_lines(file: File, spec: DataSpec) -> list[str]:
    with open_text(file, spec) as stream:
        head = stream.read(BLOCK_BYTES)
        if len(head) == BLOCK_BYTES:
            head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head
        return list(islice(io.StringIO(head.decode(), newline=""), 1000)) or [""]


def _pieces(stream: pa.NativeFile, layout: Layout, name: str) -> Iterator[pa.Table]:
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if _is_blank(row.text, layout):
            return "skip"
        ragged.append(_ragged_row_error(name, row.number, row.actual_columns, row.text, layout))
        return "error"

    options = {
        "read_options": pyarrow.csv.ReadOptions(
            use_threads=False, block_size=BLOCK_BYTES, column_names=layout.names
        ),
        "parse_options": pyarrow.csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=on_ragged
        ),
        "convert_options": pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(layout.names, pa.string()),
            null_values=[text for text in MISSING if text not in MISSING_WORDS],
            strings_can_be_null=True,
        ),
    }
    try:
        yield from map(pa.table, pyarrow.csv.open_csv(stream, **options))
    except pa.ArrowInvalid as error:
        if ragged:
            raise ragged[0] from None
        if "straddl" in str(error):
            raise InputError(f"{name}: a quote is not closed, or a row is over 4 MB.") from None
        if "Empty CSV" not in str(error):
            raise


def _padded_pieces(stream: pa.NativeFile, layout: Layout, name: str) -> Iterator[pa.Table]:
    """Read `a, "b, c"`, which Arrow's reader would split inside the quotes."""
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    reader = csv.reader(text, delimiter=layout.separator, skipinitialspace=True)

    def rows() -> Iterator[list[str]]:
        for number, fields in enumerate(filter(None, reader), 1):
            if len(fields) == len(layout.names):
                yield fields
            elif not _is_blank(line := layout.separator.join(fields), layout):
                raise _ragged_row_error(name, number, len(fields), line, layout)

    remaining = rows()
    try:
        while piece := list(islice(remaining, limits.block_rows(16 * len(layout.names)))):
            yield pa.table([pa.array(fields) for fields in zip(*piece, strict=True)], layout.names)
    except csv.Error as error:
        raise InputError(f"{name}: {error}. Is a quote not closed?") from None


def _is_blank(line: str, layout: Layout) -> bool:
    return not line.strip(f" \t`{layout.separator}")


def _ragged_row_error(name: str, number: int, fields: int, line: str, layout: Layout) -> InputError:
    return InputError(
        f"{name}: row {number:,} has {counted(fields, 'field')}, but there are "
        f"{counted(len(layout.names), 'column')}: {quoted(line)}. Fix or remove the row."
    )


def _data_rows(table: pa.Table, layout: Layout, name: str, notes: list[str]) -> pa.Table:
    """Drop the empty rows that spreadsheets write, and the headers of concatenated files."""
    for column, fields in zip(layout.names, table.columns, strict=True):
        _check_quotes(as_array(fields), layout, f'{name}: a quote in column "{column}"')
    table = _without_rows_of([""] * len(layout.names), table)
    rest = _without_rows_of([re.sub(r"^Unnamed: \d+$", "", n) for n in layout.names], table)
    if len(rest) < len(table):
        notes.append(f"Skipped the lines of {name} that repeat its header.")
    return rest


def _without_rows_of(row: list[str], table: pa.Table) -> pa.Table:
    same = pa.scalar(True)
    for value, fields in zip(row, table.columns, strict=True):
        trimmed = pc.utf8_trim(fields, " \t\ufeff")
        same = pc.and_(same, pc.equal(trimmed, value).fill_null(not value))
        if not pc.any(same).as_py():
            return table
    return table.filter(pc.invert(same))


def _check_quotes(fields: pa.Array, layout: Layout, where: str) -> None:
    """Refuse a field whose unclosed quote runs over later rows. Multi-line text is allowed."""
    data = fields.buffers()[2]
    if data is None or not (np.frombuffer(data, np.uint8) == ord("\n")).any():
        return
    # In prose, a space follows each comma.
    separator = re.compile(f"{re.escape(layout.separator)}(?! )")
    for field in fields.filter(pc.match_substring(fields, "\n")).to_pylist():
        lines = [line for line in field.splitlines() if line]
        first, *counts = [len(separator.findall(line)) for line in lines] or [0]
        width = len(layout.names) - 1
        whole_rows = width * len(counts) > 2 and set(counts[:-1]) <= {width}
        if whole_rows and width in (counts[-1], first + counts[-1]):
            raise InputError(
                f"{where} is not closed, so one field holds {counted(len(counts), 'more row')}: "
                f"{quoted(field)}. Close or remove the quote."
            )


def _without_total(pieces: Iterator[pa.Table], name: str, notes: list[str]) -> Iterator[pa.Table]:
    """Drop a last row that is marked as a total, unless that word is an ordinary value."""
    pending: list[pa.Table] = []
    for piece in filter(len, pieces):
        pending.append(piece)
        if len(pending) > 2:
            yield pending.pop(0)
    if not pending:
        return
    last = pa.concat_tables(pending)
    for fields in last.columns:
        word = fields[-1].as_py() or ""
        if TOTAL.fullmatch(fold(word)) and pc.sum(pc.equal(fields, word)).as_py() == 1:
            notes.append(f"Left out the last row of {name}, which is marked {quoted(word)}.")
            last = last.slice(0, len(last) - 1)
            break
    yield last
