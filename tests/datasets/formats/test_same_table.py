"""One table gives the same rows and split in every format."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from boostbench.datasets.formats import text
from boostbench.errors import InputError
from tests.datasets.tables import customers, levels, load


def table():
    frame = customers(300).rename(columns={"balance": "balance.net"})
    frame.loc[::7, ["city", "balance.net"]] = np.nan
    return frame


def write_json(frame, name):
    frame.to_json(name, orient="records", lines=True, date_format="iso")


def write_stream(frame, name):
    arrow = pa.table(frame)
    with pa.ipc.new_stream(name, arrow.schema) as writer:
        writer.write_table(arrow, 50)


def write_delta(frame, name):
    """Reach the table through an append, an update and a delete."""
    old = frame[100:].assign(calls=frame.calls + 100).reset_index(drop=True)
    extra = old[:30].assign(calls=-1)
    write_deltalake(name, frame[:100])
    write_deltalake(name, pa.concat_tables([pa.table(extra), pa.table(old)]), mode="append")
    DeltaTable(name).update({"calls": "calls - 100"}, predicate="calls >= 100")
    DeltaTable(name).delete("calls = -1")


WRITERS = {
    "t.csv": lambda frame, name: frame.to_csv(name, index=False),
    "t.jsonl": write_json,
    "t.ndjson.gz": write_json,
    "t.json": write_json,
    "t.orc": lambda frame, name: frame.to_orc(name),
    "000000_0": lambda frame, name: frame.to_orc(name),
    "export": write_json,
    "t.feather": lambda frame, name: frame.to_feather(name, chunksize=70),
    "t.arrow": write_stream,
    "t.xlsx": lambda frame, name: frame.to_excel(name, index=False),
    "pages.parquet.gz": lambda frame, name: frame.to_parquet(name, compression="gzip"),
    "t.parquet.gz": lambda frame, name: Path(name).write_bytes(gzip.compress(frame.to_parquet())),
    "delta": write_delta,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows_and_split(name, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 3000)
    WRITERS[name](table(), name)
    data, expected = load(name), load(table())
    assert (data.fingerprint, levels(data)) == (expected.fingerprint, levels(expected))


@pytest.mark.parametrize("name", ["t.jsonl", "t.orc", "t.feather", "t.arrow", "t.xlsx"])
def test_a_truncated_file_or_one_without_rows_is_named(name):
    WRITERS[name](table(), name)
    Path(name).write_bytes(Path(name).read_bytes()[:-25])
    with pytest.raises(InputError, match=rf"{name}.*(truncated|row 300 is not valid JSON)"):
        load(name)
    WRITERS[name](table()[:0], name)
    with pytest.raises(InputError, match=rf"{name} (has no rows|is empty)"):
        load(name)


def test_a_zip_has_the_format_of_its_file():
    write_json(table(), "t.jsonl")
    with zipfile.ZipFile("download.zip", "w") as archive:
        archive.write("t.jsonl")
    assert load("download.zip").fingerprint == load(table()).fingerprint


@pytest.mark.parametrize(("name", "words"), [("a.arff", "ARFF.*CSV"), ("a.avro.gz", "Avro.*parq")])
def test_another_format_is_refused_by_name_with_a_conversion(name, words):
    Path(name).write_text("@relation a")
    with pytest.raises(InputError, match=words):
        load(name)
