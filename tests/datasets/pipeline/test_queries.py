import hashlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.datasets.pipeline.subsample import subsample
from boostbench.datasets.prepared.reader import PartReader, query_bounds, shard_queries
from boostbench.errors import InputError
from tests.datasets.tables import every_row, has_note, levels, load, load_text, part

pytestmark = pytest.mark.usefixtures("small_blocks")


def searches(rows=400, queries=40):
    """A table in which the rows of each query are scattered."""
    random = np.random.default_rng(0)
    number = random.integers(queries, size=rows)
    return pd.DataFrame(
        {
            "search": [f"q{n}" for n in number],
            "user": number // 3,
            "day": number + random.integers(3, size=rows),
            "x": random.normal(size=rows),
            "grade": random.integers(4, size=rows),
        }
    )


def rank(frame, **keys):
    return load(frame, "grade", **{"query": "search"} | keys)


def assert_queries_are_whole(data, frame):
    for name in data.parts:
        stored = part(data, name)
        for start, stop in [g.spans[name] for g in data.groups] or [(0, len(stored))]:
            rows = stored[start:stop]
            assert rows["query"].is_monotonic_increasing
            for _, query in rows.groupby("query"):
                same = frame.search == frame.search[query.row.iloc[0]]
                assert list(query.row) == list(frame.index[same])
            assert list(rows.label) == list(frame.grade[rows.row])


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"rows": 200},
        {"split": {"valid": 0.2, "group": "user"}},
        {"split": {"last": 5}},
        {"split": {"latest": "day", "valid": "latest"}},
        {"split": {"by": "day", "test_from": 30, "valid_from": 20}},
        {"group_by": ["user"], "split": {"test": 0.4}},
        {"folds": 3, "split": {"valid": 0.2}},
    ],
    ids=str,
)
def test_a_query_is_never_cut(keys, tmp_path):
    frame = searches()
    data = rank(frame, **keys)
    assert data.task == "ranking"
    assert "search" not in levels(data)
    assert_queries_are_whole(data, frame)
    fewer = subsample(data, 1, tmp_path, 0.8)
    assert 0 < fewer.parts["train"].rows < data.parts["train"].rows
    assert_queries_are_whole(fewer, frame)


def test_a_cut_off_trains_on_no_later_row():
    frame = searches()
    data = rank(frame, split={"by": "day", "test_from": 30})
    assert frame.day[part(data, "train").row].max() < 30
    assert has_note(data, "so that each query is whole")


def test_a_sample_of_queries_lies_within_a_larger_one():
    small, large = (set(every_row(rank(searches(), rows=n)).row) for n in (100, 250))
    assert small < large
    assert 100 <= len(small) < 120
    with pytest.raises(InputError, match="cannot take 401 rows"):
        rank(searches(), rows=401)


def test_the_type_of_the_ids_does_not_matter():
    frame = searches().sort_values("search", ignore_index=True)
    # Too long for float64, which would merge them.
    numbered = frame.assign(search=2**62 + frame.search.str[1:].astype(int))
    as_text = load_text(numbered.to_csv(index=False), "grade", query="search")
    assert rank(frame).fingerprint == rank(numbered).fingerprint == as_text.fingerprint
    assert_queries_are_whole(as_text, frame)


def test_a_test_file_may_number_its_queries_again(tmp_path):
    frame = searches()
    frame.assign(w=2).to_csv(tmp_path / "test.csv", index=False)
    data = rank(frame.assign(w=1), weight="w", split={"file": str(tmp_path / "test.csv")})
    assert_queries_are_whole(data, frame)
    assert set(part(data, "test").weight) == {2}


def test_rows_without_a_query_are_left_out_and_single_rows_kept():
    frame = searches()
    frame.loc[:2, "search"] = [None, "", "alone"]
    data = rank(frame)
    assert list(every_row(data).row) == list(range(2, 400))
    assert has_note(data, '2 rows with no usable "search"')
    assert has_note(data, "1 of 41 queries", "one row")


def test_clicks_are_grades():
    frame = searches()
    assert list(every_row(rank(frame.assign(grade=frame.x > 0))).label) == list(frame.x > 0)


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({"grade": lambda f: f.grade - 1}, {}, "grade -1, which is negative"),
        ({"grade": lambda f: f.grade / 2}, {}, "grade 0.5, which is not a whole number"),
        ({"grade": lambda f: f.grade + 28}, {}, "grade 31, which is too large"),
        ({"grade": ["yes", "no"] * 200}, {}, 'whole numbers from 0 to 30.*text such as "yes"'),
        ({"grade": lambda f: f.user % 2}, {}, 'the same "grade" in all its rows'),
        ({"search": range(400)}, {}, "has only one row"),
        ({"search": None}, {}, '"search" has no usable value'),
        ({"w": [1] * 399 + [2]}, {"weight": "w"}, 'row 400: "w" differs .* weight belongs to'),
        ({}, {"group_by": ["day"]}, "group_by cannot divide a query"),
        ({}, {"split": {"group": "day"}}, "split by group cannot divide a query"),
        ({"search": "one"}, {}, '1 value of "search" cannot fill'),
        ({}, {"folds": 41}, 'more than the 40 values of "search"'),
        ({}, {"query": None, "task": "ranking"}, "needs query"),
    ],
)
def test_bad_queries_and_grades_are_refused(columns, keys, message):
    with pytest.raises(InputError, match=message):
        rank(searches().assign(**columns), **keys)


@pytest.mark.parametrize("sizes", ["equal", "unequal"])
def test_synthetic_queries(sizes):
    shape = {"rows": 1000, "features": 4, "query_rows": 10, "groups": 3, "group_sizes": sizes}
    data = load("synthetic", "label", task="ranking", synthetic=shape, group_by=["group"])
    rows = every_row(data)
    assert (len(data.features), len(data.groups)) == (4, 3)
    assert list(rows["query"]) == list(rows.row // 10)
    assert set(rows.label) == {0, 1, 2, 3, 4}


def test_the_reader_shards_by_query():
    data = rank(searches())
    reader = PartReader(data, "train")
    shards = [reader.read(reader.shard(index, 3)).query for index in range(3)]
    assert list(np.concatenate(shards)) == list(part(data, "train")["query"])
    assert sum(len(set(queries)) for queries in shards) == 32


@given(st.lists(st.integers(1, 50), min_size=1), st.integers(1, 8), st.integers(0, 100))
def test_shards_are_whole_queries_and_none_is_needlessly_empty(sizes, world, cut):
    column = np.repeat(np.arange(len(sizes)), sizes)
    bounds = query_bounds([column[:cut], column[cut:]])
    assert list(np.diff(bounds)) == sizes
    shards = [shard_queries(bounds, index, world) for index in range(world)]
    assert [row for rows in shards for row in rows] == list(range(len(column)))
    assert all(rows.start in bounds for rows in shards)
    assert sum(map(bool, shards)) == min(world, len(sizes))
    assert max(map(len, shards)) <= len(column) / world + max(sizes)


def test_a_libsvm_file_declares_its_queries_and_weights(tmp_path):
    path = tmp_path / "train.libsvm"
    path.write_text("".join(f"{i % 3} qid:{i // 6} 1:{i} 2:{i % 5}\n" for i in range(60)))
    (tmp_path / "train.libsvm.weight").write_text("".join(f"{1 + i // 6}\n" for i in range(60)))
    data = load(path, "label", sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    rows = every_row(data)
    assert (data.task, list(levels(data))) == ("ranking", ["f1", "f2"])
    assert list(rows["query"]) == list(rows.weight - 1) == list(rows.row // 6)
    for keys in ({"task": "multiclass", "drop": "weight"}, {"drop": ["qid", "weight"]}):
        other = load(path, "label", **keys)
        assert (other.task, other.weighted, list(levels(other))) == (
            "multiclass",
            False,
            ["f1", "f2"],
        )
