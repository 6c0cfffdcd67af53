"""Intervals under a split by group, where the rows of a customer are alike."""

import numpy as np
import pandas as pd
import pytest

from boostbench import api
from boostbench.reports.analysis.scores import margin, score_margin
from boostbench.scoring import jackknife
from boostbench.scoring.metrics import MAE, Predicted
from boostbench.suite.workload import prepare_workload
from tests.reports import made_up

VISITS = 25


def scored(customers, **workload):
    """A workload of customers whose rows are scattered, and the customer of each test row."""
    random = np.random.default_rng(0)
    customer = random.permutation(np.repeat(np.arange(customers), VISITS))
    x, y = random.normal(size=(2, len(customer)))
    table = pd.DataFrame({"customer": customer, "shop": x > 0, "x": x, "y": y})
    split = {"group": "customer", **workload.pop("split", {})}
    suite = api.resolve(None, data=table, target="y", split=split, **workload)
    work = prepare_workload(suite, "table", None)
    test = [work.outline.read("test", unit) for unit in work.outline.units()]
    label, row = (np.concatenate([getattr(t, name) for t in test]) for name in ("label", "row"))
    return work, label, customer[row]


def errors(random, customer):
    """Standard normal, and nearly the same in all of a customer's rows."""
    shared = random.normal(size=customer.max() + 1)[customer]
    return 0.96 * shared + 0.28 * random.normal(size=len(customer))


@pytest.mark.parametrize("workload", [{"split": {"test": 0.8}}, {"folds": 4}])
def test_a_scores_interval_holds(workload):
    work, label, customer = scored(60, **workload)
    random, held, held_by_row = np.random.default_rng(1), [], []
    for _ in range(150):
        rows = work.scorer.score(label + errors(random, customer)).rows
        miss = abs(MAE(*rows) - np.sqrt(2 / np.pi))
        held.append(miss <= margin(work.scorer.replicates(rows)["mae"]))
        held_by_row.append(miss <= margin(jackknife.replicates(MAE, rows)))
    assert 0.9 <= np.mean(held) < 1
    assert np.mean(held_by_row) < 0.6


@pytest.mark.parametrize("customers", [2, 5, 12, 60])
def test_the_interval_of_a_gap_holds_with_few_entities_too(customers):
    random, held = np.random.default_rng(2), []
    # Codes that would all fall in one block if they were not numbered again.
    customer = np.tile(np.arange(customers), 8) * 20
    for _ in range(200):
        pair = [Predicted(np.zeros(len(customer)), errors(random, customer)) for _ in range(2)]
        gaps = np.subtract(*(jackknife.replicates(MAE, rows, customer) for rows in pair))
        assert len(gaps) == min(customers, 20)
        held.append(abs(MAE(*pair[0]) - MAE(*pair[1])) <= margin(gaps))
    assert 0.92 <= np.mean(held) < 1


@pytest.mark.parametrize(("customers", "shown"), [(2, False), (38, False), (40, True)])
def test_a_score_of_few_entities_has_no_interval(customers, shown):
    work, label, customer = scored(customers, split={"test": 0.5}, group_by="shop")
    prediction = label + errors(np.random.default_rng(3), customer)
    cell = made_up.cell(jackknife=work.scorer.replicates(work.scorer.score(prediction).rows))
    cell.rows.test = len(label)
    for each in (cell, *work.scorer.each_model(prediction, {}, None)):
        assert (score_margin(each, "mae") is not None) == shown


def test_a_grid_leaves_out_the_entities_of_its_winner():
    work, label, customer = scored(20, split={"valid": 0.2}, grid={"rounds": [1, 2]})
    prediction = label + np.where(np.arange(len(label)) < len(label) // 2, 99, customer)
    rows = work.scorer.score(prediction).rows
    own = customer[: len(rows.label)]
    expected = sorted(own[own != each].mean() for each in set(own))
    assert sorted(work.scorer.replicates(rows)["mae"]) == pytest.approx(expected)
