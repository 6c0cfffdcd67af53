"""From files of any format to sources."""

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NoReturn

import pyarrow as pa
import pyarrow.parquet as pq

from boostbench.base.redact import redacted
from boostbench.datasets import limits
from boostbench.datasets.encoding import plain
from boostbench.datasets.formats import libsvm
from boostbench.datasets.formats.csv.reader import delimited
from boostbench.datasets.names import find, fold, listed
from boostbench.datasets.prepared.schema import PartName
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.files import File
from boostbench.datasets.storage.source import Source
from boostbench.errors import InputError

UNREAD = (".xls", ".xlsx", ".ods", ".json", ".jsonl", ".feather", ".arrow", ".orc", ".avro", ".pkl")


def open_sources(files: dict[PartName, list[File]], spec: DataSpec) -> dict[PartName, Source]:
    """Return one source for each part's files."""
    heads = {id(file): _head(file) for part in files.values() for file in part}
    # Spark writes an empty file for each empty partition.
    files = {p: [f for f in files[p] if heads[id(f)]] or _refuse_empty(files[p][0]) for p in files}
    sparse = [f for part in files.values() for f in part if libsvm.is_libsvm(f, heads[id(f)])]
    features = libsvm.indices(sparse)

    def source(file: File) -> Source:
        if heads[id(file)].startswith(b"PAR1") or file.suffix in (".parquet", ".pq"):
            return _parquet(file)
        return libsvm.libsvm(file, features) if file in sparse else delimited(file, spec)

    return {part: _joined([(f, source(f)) for f in files[part]]) for part in files}


def _head(file: File) -> bytes:
    if file.suffix in UNREAD:
        raise InputError(
            f"{file.name}: {file.suffix} files are not read. Save it as CSV or Parquet."
        )
    with file.open() as stream:
        return stream.read(4096)


def _refuse_empty(file: File) -> NoReturn:
    raise InputError(f"{file.name} is empty.")


def _parquet(file: File) -> Source:
    with file.reading(), file.system.open_input_file(file.path) as stream:
        names = pq.read_schema(stream).names

    def read(columns: list[str]) -> Iterator[pa.Table]:
        with file.reading(), file.system.open_input_file(file.path) as stream:
            # Buffered, so that a huge row group is not held whole.
            buffer = max(8 << 10, min(1 << 20, (64 << 20) // len(columns)))
            reader = pq.ParquetFile(stream, buffer_size=buffer, pre_buffer=False)
            for batch in reader.iter_batches(limits.block_rows(len(columns)), columns=columns):
                yield pa.table([plain(batch[name]) for name in columns], columns)

    return Source(file.name, names, read)


def _joined(members: list[tuple[File, Source]]) -> Source:
    """Return the files' rows one after the other, with their Hive partitions as columns."""
    for _, source in members:
        _check_names(source)
    file, first = members[0]
    columns = list(dict.fromkeys([*first.columns, *file.partitions]))
    for other, source in members[1:]:
        if odd := set(map(fold, columns)) ^ set(map(fold, [*source.columns, *other.partitions])):
            raise InputError(
                f"{file.name} and {other.name} do not share the columns {listed(sorted(odd))}. "
                "To choose among a folder's files, use a glob such as *.parquet."
            )
    notes: list[str] = []

    def read(wanted: list[str]) -> Iterator[pa.Table]:
        for file, source in members:
            constants = {k: v for k, v in file.partitions.items() if k not in source.columns}
            names = find(wanted, [*source.columns, *constants], file.name)
            for piece in source.read([name for name in names if name not in constants]):
                for key, value in constants.items():
                    piece = piece.append_column(key, pa.repeat(pa.scalar(value, "str"), len(piece)))
                yield piece.select(names).rename_columns(wanted)
            notes.extend(source.notes)

    name = first.name if len(members) == 1 else PurePosixPath(redacted(file.location)).name
    untyped = first.untyped | (set(columns) - set(first.columns))
    return Source(name, columns, read, untyped, first.separator, notes)


def _check_names(source: Source) -> None:
    if len(source.columns) > limits.COLUMNS + 1:
        count = len(source.columns)
        raise InputError(f"{source.name} has {count:,} columns; the limit is {limits.COLUMNS:,}.")
    if twice := [name for name, count in Counter(source.columns).items() if count > 1]:
        raise InputError(f"{source.name} has two columns called {listed(twice)}. Rename one.")
