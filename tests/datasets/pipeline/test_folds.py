"""Folds, and splits that keep an entity on one side."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.base.config import validated
from boostbench.datasets.encoding import Encoding
from boostbench.datasets.pipeline.folds import deal
from boostbench.datasets.spec import DataSpec
from boostbench.errors import InputError
from tests.datasets.tables import customers, every_row, has_note, levels, load, part

pytestmark = pytest.mark.usefixtures("small_blocks")


def visits():
    return customers(300).assign(customer=np.random.default_rng(1).integers(50, size=300))


def folds_of(data):
    parts = {name: part(data, name) for name in data.parts}
    return [{n: parts[n][slice(*span)] for n, span in g.spans.items()} for g in data.groups]


@given(st.lists(st.integers(0, 50), min_size=1), st.integers(2, 12))
def test_folds_share_each_stratum_evenly(sizes, folds):
    dealt = deal(np.array(sizes), folds)
    assert list(dealt.sum(axis=0)) == sizes
    assert np.ptp(dealt, axis=0).max() <= 1
    assert np.ptp(dealt.sum(axis=1)) <= 1


@pytest.mark.parametrize("split", [{}, {"valid": 0.1}, {"valid": 0.1, "group": "customer"}])
def test_each_row_is_tested_in_exactly_one_fold(split):
    frame = visits()
    data = load(frame, folds=4, split=split)
    encoding, folds = Encoding.load(data.encoding), folds_of(data)
    assert [group.name for group in data.groups] == ["fold 1", "fold 2", "fold 3", "fold 4"]
    assert (data.folds, encoding.folds, encoding.groups(frame)) == (4, 4, [])
    assert sorted(row for fold in folds for row in fold["test"].row) == list(range(300))
    for index, fold in enumerate(folds):
        assert sorted(row for rows in fold.values() for row in rows.row) == list(range(300))
        for rows in fold.values():
            assert set(rows.group) == {index}
            np.testing.assert_array_equal(rows[data.columns], encoding.features(frame)[rows.row])
        if "group" in split:
            assert sum(frame.customer[rows.row].nunique() for rows in fold.values()) == 50
        elif split:
            assert len(fold["valid"]) == pytest.approx(30, abs=1)


def test_folds_are_stratified_and_follow_the_seed_alone():
    def tested(**split):
        return [fold["test"] for fold in folds_of(load(visits(), folds=4, split=split))]

    plain = tested()
    assert [len(rows) for rows in plain] == [75] * 4
    assert np.ptp([rows.label.sum() for rows in plain]) <= 1
    assert list(plain[0].row) == list(tested(valid=0.2)[0].row) != list(tested(seed=1)[0].row)


def test_a_group_split_keeps_an_entity_on_one_side():
    frame = visits()
    data = load(frame, split={"group": "customer", "valid": 0.1})
    sides = [set(frame.customer[part(data, name).row]) for name in data.parts]
    assert sum(map(len, sides)) == len(set.union(*sides)) == 50
    assert [len(side) for side in sides] == pytest.approx([35, 5, 10], abs=1)
    assert len(every_row(data)) == 300
    assert "customer" not in levels(data)


@pytest.mark.parametrize("seed", range(3))
def test_the_entities_of_a_rare_class_are_spread(seed):
    frame = visits().assign(churned=lambda f: f.customer < 3)
    split = {"group": "customer", "seed": seed}
    assert part(load(frame, split=split), "test").label.any()
    assert all(fold["test"].label.any() for fold in folds_of(load(frame, folds=3, split=split)))


def test_too_few_rows_for_the_folds():
    frame = visits()
    with pytest.raises(InputError, match='folds = 5 is more than the 3 values of "city"'):
        load(frame, folds=5, split={"group": "city"})
    with pytest.raises(InputError, match="each class must be in at least 2 rows"):
        load(frame.assign(churned=frame.index < 1), folds=5)
    assert has_note(load(frame.assign(churned=frame.index < 3), folds=5), 'no test row of "true"')


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"folds": 5, "split": {"latest": "day"}}, "folds and latest"),
        ({"folds": 5, "split": {"by": "day", "valid_from": 3}}, "folds and by"),
        ({"folds": 5, "split": {"test": 0.3}}, "folds and test"),
        ({"folds": 5, "group_by": "city"}, "folds cannot be used with group_by"),
        ({"folds": 2, "split": {"valid": 0.5}}, "leave no rows"),
        ({"split": {"group": "customer", "last": 5}}, "cannot be used with last"),
        ({"query": "search", "task": "binary"}, "query is for ranking"),
        ({"cv": 5}, 'no key "cv". For cross-validation, set folds'),
        ({"split": {"folds": 5}}, "set folds = 5 in the workload"),
        ({"group": "customer"}, 'no key "group".* split = { group = .* set query'),
    ],
)
def test_keys_that_do_not_fit_are_refused_by_name(keys, message):
    with pytest.raises(InputError, match=message):
        validated(DataSpec, {"data": "a.csv", "target": "y"} | keys, "suite")
