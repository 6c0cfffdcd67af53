import json
import struct
import uuid
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake
from numpy.testing import assert_array_equal

from boostbench.errors import InputError
from tests.datasets.tables import customers, every_row, feature, has_note, levels, load


def commit(folder, version):
    return Path(folder, "_delta_log", f"{version:020}.json")


def write_with_deletion_vector(folder, frame, rows):
    """Delete rows as Databricks does, which the library reads but cannot write."""
    write_deltalake(folder, frame, configuration={"delta.enableDeletionVectors": "true"})
    actions = map(json.loads, commit(folder, 0).read_text().splitlines())
    [add] = [action["add"] for action in actions if "add" in action]
    bitmap = struct.pack(f"<IIHHI{len(rows)}H", 12346, 1, 0, len(rows) - 1, 16, *rows)
    data = struct.pack("<IQI", 1681511377, 1, 0) + bitmap
    stored = struct.pack(">BI", 1, len(data)) + data + struct.pack(">I", zlib.crc32(data))
    Path(folder, f"deletion_vector_{uuid.UUID(int=0)}.bin").write_bytes(stored)
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1}
    vector |= {"sizeInBytes": len(data), "cardinality": len(rows)}
    remove = {"path": add["path"], "dataChange": True}
    actions = [{"remove": remove}, {"add": add | {"deletionVector": vector}}]
    commit(folder, 1).write_text("\n".join(map(json.dumps, actions)))


def test_the_cache_follows_the_version_and_a_table_that_was_made_again():
    frame = customers()
    write_deltalake("t", frame)
    first = load("t")
    assert load("t/").parts == first.parts
    DeltaTable("t").delete("calls = 0")
    assert len(every_row(load("t"))) == (frame.calls != 0).sum()
    assert has_note(load("t"), "version 1")
    Path("t").rename("old")
    write_deltalake("t", frame[:150])
    assert len(every_row(load("t"))) == 150


def test_rows_are_oldest_first_with_or_without_a_checkpoint():
    frame = customers()
    for start in range(0, 200, 50):
        write_deltalake("t", frame[start : start + 50], mode="append")
    DeltaTable("t").create_checkpoint()
    commit("t", 0).unlink()
    assert load("t").fingerprint == load(frame).fingerprint


def test_deletion_vectors_are_honoured(small_blocks):
    rows = [0, 63, 64, 130]
    write_with_deletion_vector("a b", customers(), rows)
    assert load("a b").fingerprint == load(customers().drop(index=rows)).fingerprint


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_partitions_and_mapped_columns_have_their_values(mapping):
    frame = customers().replace({"city": {"Köln": None, "New York": "a b/5%"}})
    settings = {"delta.columnMapping.mode": mapping}
    write_deltalake("t", frame, partition_by=["city", "autopay"], configuration=settings)
    columns = ["f0", "f1", "f2", "f3", "f4", "label"]
    found, expected = (every_row(load(each)).sort_values("f1")[columns] for each in ("t", frame))
    assert_array_equal(found, expected)


def test_a_column_that_was_added_later_is_missing_in_older_rows():
    frame = customers()
    write_deltalake("t", frame[:100].drop(columns="calls"))
    write_deltalake("t", frame[100:], mode="append", schema_mode="merge")
    assert_array_equal(feature(load("t"), "calls"), [*[np.nan] * 100, *frame.calls[100:]])
    assert levels(load("t"))["city"] == 3


def test_a_table_without_rows_or_with_a_damaged_log_is_named():
    write_deltalake("t", pd.DataFrame({"x": [1], "churned": [0]}))
    DeltaTable("t").delete()
    with pytest.raises(InputError, match="t has no rows"):
        load("t")
    commit("t", 2).write_text("{")
    with pytest.raises(InputError, match="cannot read the Delta table t"):
        load("t")


def test_a_table_with_an_unknown_feature_is_refused():
    write_deltalake("t", customers().drop(columns="signup"))
    features = {"readerFeatures": ["later"], "writerFeatures": ["later"]}
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, **features}
    commit("t", 1).write_text(json.dumps({"protocol": protocol}))
    with pytest.raises(InputError, match=r"cannot read the Delta table t.*later"):
        load("t")
