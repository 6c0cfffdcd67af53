import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.stats import chisquare

from boostbench.datasets import limits
from boostbench.datasets.pipeline.shuffle import index_in_stratum, permute
from boostbench.datasets.pipeline.split import quotas
from boostbench.datasets.pipeline.subsample import subsample
from boostbench.datasets.spec import Split
from boostbench.errors import InputError
from tests.datasets.tables import customers, every_row, has_note, load, part


def rows_of(data):
    return {name: list(part(data, name).row) for name in data.parts}


@given(st.integers(1, 3000), st.integers(0, 2**64 - 1))
def test_a_shuffle_is_a_permutation(size, seed):
    assert sorted(permute(np.arange(size), np.full(size, size), seed)) == list(range(size))


def test_a_shuffle_favours_no_row_and_no_neighbour():
    ranks, sizes = np.arange(100), np.full(100, 100)
    drawn = np.array([permute(ranks, sizes, seed) < 20 for seed in range(500)])
    assert chisquare(drawn.sum(axis=0)).pvalue > 0.01
    assert (drawn[:, 1:] & drawn[:, :-1]).mean() == pytest.approx(20 * 19 / 9900, abs=0.003)


def test_a_seed_gives_the_same_shuffle_in_every_release():
    assert list(permute(np.arange(8), np.full(8, 8), 0)) == [3, 2, 6, 5, 7, 4, 0, 1]


@given(st.lists(st.integers(0, 4)), st.integers(0, 30))
def test_indices_in_a_stratum_do_not_depend_on_blocks(strata, cut):
    seen = np.zeros(5, dtype=np.int64)
    ranks = [
        r
        for b in (strata[:cut], strata[cut:])
        for r in index_in_stratum(np.array(b, dtype=int), seen)
    ]
    assert ranks == [strata[:index].count(stratum) for index, stratum in enumerate(strata)]


@given(st.lists(st.integers(1, 1000), min_size=1), st.floats(0.01, 0.6), st.floats(0.01, 0.39))
def test_every_class_keeps_a_training_row_and_gives_a_test_row(sizes, test, valid):
    sizes = np.array(sizes)
    held = list(quotas(sizes, test, valid).values())
    assert (sum(held) < sizes).all()
    assert (held[0][sizes > 1] > 0).all()
    assert (abs(held[0] - sizes * test) <= 1).all()


def test_the_split_is_stratified_and_complete():
    frame = pd.DataFrame({"x": np.arange(1000) / 2, "y": [0] * 970 + [1] * 30})
    data = load(frame, "y", split={"test": 0.3, "valid": 0.1})
    counts = {name: (len(part(data, name)), part(data, name).label.sum()) for name in data.parts}
    assert counts == {"train": (600, 18), "valid": (100, 3), "test": (300, 9)}
    assert list(every_row(data).row) == list(range(1000))
    assert rows_of(load(frame, "y", split={"test": 0.3}))["test"] == rows_of(data)["test"]


def test_the_split_depends_only_on_seed_labels_and_order(tmp_path, monkeypatch):
    frame = customers(700)
    whole = load(frame)
    assert rows_of(load(frame, split={"seed": 1})) != rows_of(whole)
    assert rows_of(load(frame, drop=["city"], positive="no")) == rows_of(whole)
    assert sorted(rows_of(load(frame, group_by=["city"]))["test"]) == rows_of(whole)["test"]
    (tmp_path / "parts").mkdir()
    for index in range(7):
        frame[index * 100 :][:100].to_parquet(f"parts/part-{index * 3}.parquet")
    assert load("parts").fingerprint == whole.fingerprint
    monkeypatch.setattr(limits, "block_rows", lambda columns: 64)
    assert rows_of(load("parts", drop=["calls"])) == rows_of(whole)


def test_all_rows_can_train():
    assert list(load(customers(), split={"test": 0}).parts) == ["train"]


def test_cut_off_dates_start_the_validation_and_test_rows():
    frame = customers()
    cuts = {"by": "signup", "valid_from": datetime.date(2024, 1, 1), "test_from": frame.signup[0]}
    rows = rows_of(load(frame, split=cuts))
    assert rows["test"] == list(frame.index[frame.signup >= frame.signup[0]])
    assert rows["train"] == list(frame.index[frame.signup < "2024-01-01"])
    frame.to_csv("a.csv", index=False, date_format="%d.%m.%Y")
    assert rows_of(load("a.csv", split=cuts)) == rows


def test_files_can_be_the_test_and_validation_rows():
    frame = customers()
    frame[150:].iloc[:, ::-1].to_csv("test.csv", index=False)
    frame[100:150].to_parquet("valid.parquet")
    data = load(frame[:100], split={"file": "test.csv", "valid_file": "valid.parquet"})
    assert rows_of(data) == {"train": [*range(100)], "valid": [*range(50)], "test": [*range(50)]}
    assert list(part(data, "test").f1) == list(frame.balance[150:].astype("float32"))
    assert len(rows_of(load(frame[:100], split={"file": "test.csv", "valid": 0.2}))["valid"]) == 20


def test_a_size_is_a_seeded_sample_within_any_larger_one():
    small, large = (set(every_row(load(customers(), rows=rows)).row) for rows in (50, 120))
    assert (len(small), len(large)) == (50, 120)
    assert small < large
    assert max(small) > 150
    with pytest.raises(InputError, match="cannot take 201 rows"):
        load(customers(), rows=201)


def stores():
    years = {"b": [1, 1, 2, 2, 3, 3], "a": [1, 1, 2, 2, 5], "new": [3, 3], None: [1, 1, 2, 3]}
    rows = [(store, year, n % 2) for store in years for n, year in enumerate(years[store])]
    rows += [("dull", 1, 0), ("dull", 1, 0), ("dull", 2, 1)]
    return pd.DataFrame(rows, columns=["store", "year", "y"]).sample(frac=1, random_state=0)


def test_groups_are_spans_with_their_own_last_period():
    frame = stores()
    data = load(frame, "y", group_by=["store"], split={"latest": "year"})
    assert {group.name: group.skipped for group in data.groups} == {
        "(missing)": None,
        "a": None,
        "b": None,
        "dull": "its training rows are all of one class",
        "new": "it has no training rows",
    }
    assert has_note(data, "2 groups", "5 rows")
    for name in data.parts:
        rows = part(data, name)
        assert rows.equals(rows.sort_values(["group", "row"]))
        for index, group in enumerate(data.groups):
            assert list(rows.index[rows.group == index]) == list(range(*group.spans[name]))
            assert set(frame.store.fillna("(missing)").iloc[rows.row[rows.group == index]]) <= {
                group.name
            }
    assert list(part(data, "test").f0) == [3, 5, 3, 3]


def test_the_period_before_the_last_can_validate():
    data = load(stores(), "y", group_by=["store"], split={"latest": "year", "valid": "latest"})
    assert set(part(data, "valid").f0) == {2}
    assert set(part(data, "train").f0) == {1}


def test_values_with_slashes_make_distinct_groups():
    frame = pd.DataFrame(
        {"p": ["a/b", "a"] * 5, "q": ["c", "b/c"] * 5, "x": 1, "y": np.arange(10) / 3}
    )
    assert len(load(frame, "y", group_by=["p", "q"]).groups) == 2


def test_subsampling_keeps_a_share_of_each_group_and_empties_none(tmp_path, small_blocks):
    frame = pd.DataFrame(
        {"g": ["big"] * 400 + ["one"], "x": np.arange(401) / 2, "y": np.arange(401) / 3}
    )
    data = load(frame, "y", group_by=["g"], split={"test": 0})
    subsampled = subsample(data, 1, tmp_path / "thin")
    assert [group.spans["train"] for group in subsampled.groups] == [(0, 380), (380, 381)]
    kept = part(subsampled, "train")
    assert kept.equals(part(data, "train").iloc[kept.row].reset_index(drop=True))
    assert rows_of(subsample(data, 2, tmp_path / "thin")) != rows_of(subsampled)
    plain = load(frame, "y")
    assert subsample(plain, 1, tmp_path / "other", keep=0.5).parts["train"].rows == 160
    assert subsample(plain, 1, tmp_path / "other").parts["test"] == plain.parts["test"]


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ({"by": "signup", "test_from": "2030-01-01"}, "no test rows"),
        ({"by": "signup", "test_from": "2000-01-01"}, "no training rows"),
        ({"by": "signup", "test_from": 2024}, "holds dates"),
        ({"by": "calls", "test_from": 3, "valid_from": 5}, "must come before"),
        ({"last": 200}, "leaves none"),
    ],
)
def test_a_split_that_does_not_fit_the_rows_is_refused(split, message):
    with pytest.raises(InputError, match=message):
        load(customers(), split=split)


@pytest.mark.parametrize(
    "keys",
    [
        {"test": 0.1, "latest": "year"},
        {"by": "day"},
        {"valid": "latest"},
        {"test": 0.6, "valid": 0.4},
    ],
)
def test_keys_that_contradict_each_other_are_refused(keys):
    with pytest.raises(ValidationError):
        Split(**keys)


@pytest.mark.parametrize("group_by", [[], ["shop"]])
@pytest.mark.parametrize(
    "split",
    [
        {},
        {"test": 0.3, "seed": 5},
        {"last": 50},
        {"latest": "calls"},
        {"by": "signup", "test_from": "2024-04-01"},
        {"file": "test.csv"},
    ],
)
def test_a_validation_share_leaves_the_test_rows_as_they_are(split, group_by):
    # Groups so small that a validation row can be the only one of its class.
    frame = customers().assign(shop=np.arange(200) % 30)
    frame[:60].to_csv("test.csv", index=False)
    without, added = (
        rows_of(load(frame, split=split | valid, group_by=group_by, rows=140))
        for valid in ({}, {"valid": 0.2})
    )
    assert added["test"] == without["test"]
    assert sorted(added["train"] + added["valid"]) == sorted(without["train"])
