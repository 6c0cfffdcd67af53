from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from boostbench.datasets.builtin.public import SCHEDULE
from boostbench.datasets.formats import READERS, text
from boostbench.datasets.storage.source import Source
from boostbench.errors import InputError
from tests.datasets.tables import (
    customers,
    every_row,
    feature,
    has_note,
    levels,
    load,
    load_text,
    part,
)


def test_hive_partitions_are_columns_and_globs_choose_files():
    frame = customers()
    frame.to_parquet("lake [1]", partition_cols=["calls", "city"])
    Path("lake [1]/_SUCCESS").touch()
    data = load("lake [1]")
    assert (levels(data)["calls"], levels(data)["city"]) == (None, 3)
    assert list(feature(data, "calls")) == sorted(frame.calls)
    assert load("lake [1]/**/*.parquet").fingerprint == data.fingerprint
    assert len(every_row(load("lake [1]/calls=[12]"))) == frame.calls.isin([1, 2]).sum()


def test_files_of_a_folder_may_differ_in_order_and_number_type_but_not_in_columns():
    frame = customers()
    Path("parts").mkdir()
    Path("parts/0.parquet").touch()
    frame[:100].to_parquet("parts/1.parquet")
    frame[100:].astype({"calls": float}).iloc[:, ::-1].to_parquet("parts/2.parquet")
    assert load("parts").fingerprint == load(frame).fingerprint
    frame.drop(columns="city").to_parquet("parts/3.parquet")
    with pytest.raises(InputError, match='do not share the columns "city"'):
        load("parts")


@pytest.mark.parametrize(
    ("name", "message"),
    [("flihgts", 'Did you mean "flights"'), ("*.csv", "no file at"), ("no/such.csv", "no file at")],
)
def test_a_missing_file_is_named(name, message):
    with pytest.raises(InputError, match=message):
        load(name)


def test_tables_from_python_keep_their_categories_and_named_index():
    frame = customers().astype({"calls": "category"}).set_index("city")
    data = load(frame)
    assert (levels(data)["calls"], levels(data)["city"]) == (9, 3)
    assert load(pa.table(customers())).fingerprint == load(customers()).fingerprint
    with pytest.raises(InputError, match="data is a list"):
        load([1, 2])


def test_an_absent_libsvm_entry_is_zero(monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 10)
    Path("test.txt").write_text("1 1:4\n-1 2:5")
    rows = "+1 1:0.5 3:2\n-1 2:1 # why\n\n-1\n"
    data = load_text(rows, "label", name="train.txt", split={"file": "test.txt"})
    assert (list(levels(data)), data.classes) == (["f1", "f2", "f3"], ["-1", "1"])
    assert_array_equal(part(data, "train")[data.columns], [[0.5, 0, 2], [0, 1, 0], [0, 0, 0]])
    assert_array_equal(part(data, "test")[data.columns], [[4, 0, 0], [0, 5, 0]])


@pytest.mark.parametrize(("text", "message"), [("1 1:x", "not valid"), ("1 999999:1", "limit")])
def test_bad_libsvm_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        load_text(text, "label", name="a.libsvm")


@pytest.mark.parametrize(("target", "task"), [("late", "binary"), ("arr_delay", "regression")])
def test_flights_has_the_schedule_alone(target, task):
    data = load("flights", target)
    assert (data.task, list(levels(data))) == (task, SCHEDULE)
    assert has_note(data, "9,430 rows")
    assert list(every_row(data).label[:3]) == ([0, 1, 1] if task == "binary" else [11, 20, 33])
    metadata = pq.read_metadata(data.parts["train"].files[0])
    chunk = metadata.row_group(0).column(2)
    assert (chunk.num_values, chunk.compression) == (65_536, "UNCOMPRESSED")
    assert not chunk.has_dictionary_page


def test_the_small_built_in_tables():
    assert every_row(load("breast-cancer", "malignant")).label.sum() == 212
    assert load("diabetes", "progression").task == "regression"


def test_synthetic_data_has_the_shape_that_is_asked_for():
    shape = {"features": 5, "categorical": 2, "levels": 7, "sparsity": 0.5, "missing": 0.1}
    shape |= {"classes": 4, "groups": 10, "group_sizes": "unequal"}
    data = load("synthetic", "label", 5000, synthetic=shape, group_by=["group"])
    rows = every_row(data)
    assert (len(rows), len(data.classes), len(data.groups)) == (5000, 4, 10)
    assert list(levels(data).values()) == [None, None, None, 7, 7]
    assert rows.f0.isna().mean() == pytest.approx(0.1, abs=0.02)
    assert (rows.f0.dropna() == 0).mean() == pytest.approx(0.5, abs=0.03)
    assert rows.group.value_counts().max() > 5 * rows.group.value_counts().min()


def test_synthetic_data_is_seeded_and_learnable(small_blocks):
    def made(rows, seed):
        shape = {"features": 4, "seed": seed}
        return every_row(load("synthetic", "label", rows, synthetic=shape, task="regression"))

    pd.testing.assert_frame_equal(made(100, 0), made(300, 0)[:100])
    assert not made(100, 1).equals(made(100, 0))
    assert np.abs(made(300, 0).corr().label.filter(like="f")).max() > 0.2


def test_a_new_format_is_one_entry_and_mixes_with_the_others(monkeypatch):
    def open_feather(files, spec):
        for file in files:
            table = pa.ipc.open_file(file.path).read_all()
            yield Source(file.name, table.column_names, lambda names, t=table: [t.select(names)])

    frame = customers(300)[["balance", "churned"]]
    Path("parts").mkdir()
    frame[:100].to_feather("parts/1.pkl")
    frame[100:200].to_parquet("parts/2.parquet", index=False)
    frame[200:].to_feather("parts/3.pkl")
    with pytest.raises(InputError, match="pickle is not supported"):
        load("parts")
    monkeypatch.setitem(READERS, ".pkl", open_feather)
    assert_array_equal(feature(load("parts"), "balance"), frame.balance.astype(np.float32))
