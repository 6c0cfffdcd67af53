from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs

from boostbench import api, metrics, work
from boostbench.conformance import tables
from boostbench.engines.outputs import prediction_table
from boostbench.errors import InputError
from boostbench.reports import words
from boostbench.scoring import BadPredictions


def ready(table, **workload):
    return work.ready(api.resolve(None, data=table, **workload), "table", None)


@given(st.integers(0, 1_000), st.integers(2, 5))
def test_metrics_agree_with_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    label = np.arange(40.0) % classes
    chance = random.dirichlet(np.ones(classes), 40)
    chance = chance[:, 1] if classes == 2 else chance
    auc = theirs.roc_auc_score(label, chance, multi_class="ovr")
    assert metrics.AUC(label, chance) == pytest.approx(auc)
    assert metrics.LOGLOSS(label, chance) == pytest.approx(theirs.log_loss(label, chance))
    guess = random.normal(size=40)
    assert metrics.RMSE(label, guess) == pytest.approx(theirs.root_mean_squared_error(label, guess))
    assert metrics.MAE(label, guess) == pytest.approx(theirs.mean_absolute_error(label, guess))
    assert metrics.WAPE(label, guess) == pytest.approx(metrics.MAE(label, guess) / label.mean())


def test_an_undefined_metric_is_none():
    assert metrics.AUC(np.ones(3), np.full(3, 0.5)) is None
    assert metrics.WAPE(np.zeros(3), np.ones(3)) is None
    assert metrics.RMSE(np.zeros(0), np.zeros(0)) is None


def test_predictions_are_matched_by_row_in_any_order():
    made = ready(tables.tiny(), target="y")
    test = made.outline.read("test")
    pieces = [prediction_table(test.row[p], test.label[p]) for p in (slice(None, 2, -1), slice(3))]
    assert made.scorer.score(made.scorer.check(pieces)).metrics["auc"] == 1


@pytest.mark.parametrize(
    ("rows", "value", "message"),
    [
        ([0, 1, 2, 3, 4], 0.5, "5 predictions for 6"),
        ([0, 1, 2, 3, 4, 4], 0.5, "twice"),
        ([0, 1, 2, 3, 4, 5], np.nan, "NaN"),
        ([0, 1, 2, 3, 4, 5], 2.5, "no probabilities"),
    ],
)
def test_each_test_row_needs_exactly_one_valid_prediction(rows, value, message):
    made = ready(tables.tiny(), target="y")
    row = made.outline.read("test").row[rows]
    with pytest.raises(BadPredictions, match=message):
        made.scorer.check([prediction_table(row, np.full(len(row), value))])


def test_a_grid_is_scored_by_its_best_point():
    made = ready(tables.tiny(), target="y", grid={"max_depth": [1, 2]})
    label = made.outline.read("test").label
    score = made.scorer.score(np.concatenate([1 - label, label]))
    assert (score.point, score.metrics["auc"]) == ("max_depth=2", 1)


def test_a_users_metric_is_imported_and_its_direction_found():
    Path("money.py").write_text(
        "def gain(y, p): return ((p > 0.5) == y).sum()\ndef loss(y, p): return abs(y - p).max()\n"
    )
    for name, higher in (("money:gain", True), ("money:loss", False)):
        assert ready(tables.shops(), target="sold", metric=name).metric.higher_is_better == higher
    with pytest.raises(InputError, match="money:nothing"):
        ready(tables.shops(), target="sold", metric="money:nothing")


def test_reports_have_a_name_for_each_metric_and_for_no_other():
    requested = [("pr_auc", "binary"), ("tweedie_deviance", "regression")]
    known = [metrics.named(name, task, 1.5) for name, task in requested]
    known += metrics.usual("binary") + metrics.usual("regression")
    assert {metric.name for metric in known} == words.METRICS.keys()
