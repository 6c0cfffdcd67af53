import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from boostbench.datasets import limits
from boostbench.datasets.columns import parsers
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

NAN = np.nan


def column(raw, **keys):
    rows = "".join(f"{value},{index % 3},{index % 2}\n" for index, value in enumerate(raw))
    return load_text("x,other,y\n" + rows, "y", split={"test": 0}, **keys)


def test_zero_and_missing_stay_distinct():
    data = column(["0", "", "NA", "NaN", "null", "?", "#DIV/0!", "0.0", "1"])
    assert_array_equal(feature(data, "x"), [0, NAN, NAN, NAN, NAN, NAN, NAN, 0, 1])


def test_more_spellings_of_missing_can_be_named():
    data = column(["1", "-999", "-999.0", "unknown", "2"], missing=["-999", "unknown"])
    assert_array_equal(feature(data, "x"), [1, NAN, NAN, NAN, 2])


def test_infinity_keeps_its_order_and_is_noted():
    data = column(["inf", "1", "-Infinity", "1e300"])
    assert_array_equal(feature(data, "x"), np.float32([1e38, 1, -1e38, 1e38]))
    assert has_note(data, "3 infinite", '"x"')


def test_typed_columns_become_numbers():
    table = pa.table(
        {
            "decimal": [Decimal("0.1"), Decimal("-2.5")],
            "flag": [True, None],
            "day": [datetime.date(2024, 1, 1), datetime.date(2024, 1, 3)],
            "clock": [datetime.time(1), datetime.time(0, 0, 30)],
            "wait": [datetime.timedelta(minutes=1), None],
            "tags": [["a"], ["b"]],
            "y": [0.5, 1.5],
        }
    )
    data = load(table, "y", split={"test": 0})
    expected = np.float32([[0.1, 1, -1, 3600, 60], [-2.5, NAN, 1, 30, NAN]])
    assert_array_equal(every_row(data)[data.columns], expected)
    assert has_note(data, "Left out", "tags", "list")


def test_timestamps_a_second_apart_stay_apart():
    data = column(pd.date_range("2024-05-01 12:00", periods=100, freq="s"))
    assert (np.diff(feature(data, "x")) > 0).all()


def test_levels_that_are_clustered_share_one_dictionary(small_blocks):
    assert (
        list(feature(column(np.repeat(["c", "a", "b"], 100)), "x"))
        == [2] * 100 + [0] * 100 + [1] * 100
    )


@pytest.mark.parametrize("first", ["none", "1", "true"])
def test_text_that_shows_only_late_makes_the_whole_column_text(small_blocks, first):
    data = column([first] * 200 + ["zebra"] * 100 + [first])
    assert list(feature(data, "x")) == [0] * 200 + [1] * 100 + [0]


def test_a_column_that_starts_empty_is_typed_when_it_has_values(small_blocks):
    assert_array_equal(feature(column(["", "?"] * 100 + ["1.5"]), "x"), [NAN] * 200 + [1.5])


@pytest.mark.parametrize("bad", [["oops"], ["unknown"] * 500])
def test_late_text_among_measurements_is_refused(small_blocks, bad):
    with pytest.raises(InputError, match=f'row 201: column "x".*"{bad[0]}"'):
        column([n / 7 for n in range(200)] + bad)


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (["2", "3", "4", "5more"] * 5, "5more"),
        (["01234", "98765"] * 5, "leading zeros"),
        ([f"{n % 30} {'kg' if n % 2 else 'lb'}" for n in range(90)], "units"),
        (["2024-01-31", "31 of May 2024", "1/31/2024"] * 5, "dates"),
    ],
)
def test_no_number_or_date_column_becomes_categorical_without_a_note(raw, reason):
    data = column(raw)
    assert levels(data)["x"] == len(set(raw))
    assert has_note(data, '"x" as categories', reason)


def test_a_level_seen_only_in_test_rows_is_missing():
    frame = pd.DataFrame({"year": [1, 1, 2, 2], "city": ["b", "c", "a", "c"], "y": [1.5, 2, 3, 4]})
    data = load(frame, "y", split={"latest": "year"})
    assert levels(data)["city"] == 2
    assert_array_equal(part(data, "test").f1, [NAN, 1])


def test_many_levels_are_kept_and_ids_are_pointed_out(small_blocks):
    rows = np.arange(10_000)
    frame = pd.DataFrame({"postcode": [f"P{n % 5000}" for n in rows], "y": rows % 2})
    frame = frame.assign(uuid=[f"u{n}" for n in rows], orderId=rows * 7)
    data = load(frame, "y", split={"test": 0})
    assert levels(data) == {"postcode": 5000, "orderId": None}
    assert has_note(data, "Left out", "uuid", "id")
    assert has_note(data, "orderId", "looks like an id")
    assert levels(load(frame, "y", split={"test": 0}, categorical=["uuid"]))["uuid"] == 10_000


def test_an_id_column_is_dropped_before_it_reaches_the_limit(small_blocks, monkeypatch):
    monkeypatch.setattr(parsers, "ID_DROP_ROWS", 100)
    monkeypatch.setattr(limits, "LEVELS", 300)
    ids = [f"u{n}" for n in range(1000)]
    assert "x" not in levels(column(ids))
    with pytest.raises(InputError, match='"x" has over 300 distinct values'):
        column(ids, categorical=["x"])


@pytest.mark.parametrize(("limit", "keys"), [("COLUMNS", {}), ("GROUPS", {"group_by": ["calls"]})])
def test_input_past_a_limit_is_refused(monkeypatch, limit, keys):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match="limit"):
        load(customers(), **keys)


@pytest.mark.parametrize("as_csv", [False, True])
def test_any_column_name_works_and_is_kept_as_typed(as_csv):
    names = ["a.b", "x[0]", "price, net", '"q"', "größe", "Age", "age", "label", "row", "f0", "0"]
    frame = pd.DataFrame(np.arange(110.0).reshape(10, 11), columns=names).assign(group=[0, 1] * 5)
    data = load_text(frame.to_csv(index=False), "group") if as_csv else load(frame, "group")
    assert list(levels(data)) == names
    assert_array_equal(every_row(data)[data.columns], frame[names])


def test_a_name_in_another_case_must_fit_one_column():
    with pytest.raises(InputError, match='could be "Age", "age"'):
        load(customers().assign(Age=1, age=2), drop=["AGE"])


def test_features_drop_categorical_and_weight_choose_the_columns():
    frame = customers()
    assert levels(load(frame, features=["CALLS", "city"], categorical=["calls"])) == {
        "calls": 9,
        "city": 3,
    }
    data = load(frame, drop=["signup", "autopay"], weight="calls")
    assert list(levels(data)) == ["city", "balance"]
    assert data.weighted
    assert_array_equal(every_row(data).weight, frame.calls)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"drop": ["cty"]}, 'no column "cty".*Did you mean "city"'),
        ({"features": ["churned"]}, "is the target"),
        ({"features": []}, "no column .* is left"),
        ({"weight": "balance"}, "a weight cannot be -"),
        ({"weight": "city"}, "holds text"),
    ],
)
def test_a_wrong_choice_of_columns_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load(customers(), **keys)
