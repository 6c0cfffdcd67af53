from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs

from boostbench import api
from boostbench.conformance import tables
from boostbench.datasets.tasks import TASKS
from boostbench.engines.worker.outputs import prediction_table
from boostbench.errors import InputError
from boostbench.measure import resume
from boostbench.reports.components import table_values
from boostbench.reports.pages import terminal
from boostbench.reports.pages.run import write
from boostbench.reports.render import markdown, numbers
from boostbench.reports.render.document import Document
from boostbench.reports.results import Results
from boostbench.scoring import metrics, scorer
from boostbench.scoring.scorer import BadPredictions
from boostbench.suite import workload as work
from boostbench.tracking import fields
from tests.reports import made_up
from tests.support.measuring import first_samples, predictions

ALONE = {"engines": "local", "libraries": "lightgbm", "workers": 1}


def ready(table, **workload):
    return work.prepare_workload(api.resolve(None, data=table, **workload), "table", None)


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


@given(st.integers(0, 1_000), st.integers(2, 4), st.sampled_from([1e-6, 1, 1e6]))
def test_weighted_metrics_agree_with_scikit_learn(seed, classes, scale):
    random = np.random.default_rng(seed)
    label = np.arange(60.0) % classes
    weight = scale * random.lognormal(size=60) * (np.arange(60) % 5 > 0)
    # Few distinct predictions, so that many are tied.
    chance = random.dirichlet(np.ones(classes), 9)[random.integers(9, size=60)]
    truth, guess = np.eye(classes)[label.astype(int)], random.lognormal(size=60)
    if classes == 2:
        chance, truth = chance[:, 1], label
    tweedie = metrics.named("tweedie_deviance", "regression", 1.5)
    for ours, function, given_label, prediction, options in [
        (metrics.AUC, theirs.roc_auc_score, label, chance, {"multi_class": "ovr"}),
        (metrics.PR_AUC, theirs.average_precision_score, truth, chance, {}),
        (metrics.LOGLOSS, theirs.log_loss, label, chance, {}),
        (metrics.RMSE, theirs.root_mean_squared_error, label, guess, {}),
        (metrics.MAE, theirs.mean_absolute_error, label, guess, {}),
        (tweedie, theirs.mean_tweedie_deviance, label, guess, {"power": 1.5}),
    ]:
        expected = function(given_label, prediction, sample_weight=weight, **options)
        assert ours(label, prediction, weight) == pytest.approx(expected)
    brier = theirs.mean_squared_error(truth, chance, sample_weight=weight)
    assert metrics.RMSE(label, chance, weight) == pytest.approx(brier**0.5)
    wape = weight @ np.abs(guess - label) / (weight @ label)
    assert metrics.WAPE(label, guess, weight) == pytest.approx(wape)


@given(st.integers(0, 1_000))
def test_a_weight_counts_in_roc_points_and_residuals_as_that_many_rows(seed):
    random = np.random.default_rng(seed)
    label, chance = np.arange(300.0) % 2, random.random(300)
    counts = random.integers(0, 9, 300) * np.where(chance > 0.5, 1 + 9 * label.astype(int), 1)
    weighted, repeated = (
        scorer.Score({"auc": metrics.AUC(*rows)}, None, rows)
        for rows in (
            scorer.Predicted(label, chance, counts.astype(float)),
            scorer.Predicted(label.repeat(counts), chance.repeat(counts), None),
        )
    )
    areas = [theirs.auc(*zip(*scorer.roc(score), strict=True)) for score in (weighted, repeated)]
    assert areas[0] == pytest.approx(areas[1], abs=0.005)
    errors = (chance - label).repeat(counts)
    expected = np.quantile(errors, [0, 0.25, 0.5, 0.75, 1], method="inverted_cdf")
    assert scorer.residuals(weighted)[::25] == pytest.approx(expected, rel=1e-4)


def counted_patterns(rows=1_200):
    """The label is random, and only the weights tie it to `a`."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.normal(size=rows), "y": random.integers(2, size=rows)})
    table["w"] = np.where((table.a > 0) == table.y, 50.0, random.integers(3, size=rows))
    table["shop"] = random.choice(["north", "south", "closed"], rows)
    return table


def test_a_run_counts_the_weights_everywhere():
    table = counted_patterns()
    options = {"group_by": "shop", "curves": True, "params": {"rounds": 5}, **ALONE}
    [cell] = first_samples(data=table, target="y", weight="w", **options).values()
    kept = predictions(cell)

    def auc(rows):
        return theirs.roc_auc_score(rows.label, rows.prediction, sample_weight=rows.weight)

    assert kept.weight.tolist() == table.w[kept.index].tolist()
    assert cell.metrics["auc"] == pytest.approx(auc(kept))
    assert cell.metrics["auc"] > 0.9
    assert cell.curves.test[-1] == pytest.approx(auc(kept), abs=1e-4)
    assert cell.curves.train[-1] > 0.9
    for model in cell.models:
        assert model.metrics["auc"] == pytest.approx(auc(kept[kept.model == model.name]))


def test_test_rows_without_weight_have_no_score():
    table = counted_patterns()
    table.loc[table.shop == "closed", "w"] = 0
    made = ready(table, target="y", weight="w", group_by="shop")
    closed = made.scorer.each_model(np.full(240, 0.5), {}, None)[0]
    assert (closed.metrics["auc"], closed.reason) == (None, "Its test rows all have weight 0.")
    table.loc[1_000:, "w"] = 0
    with pytest.raises(InputError, match='"w" is 0 in all test rows'):
        ready(table, target="y", weight="w", split={"last": 200})


def test_a_users_metric_gets_the_weights_or_is_refused():
    Path("hits.py").write_text(
        "def plain(y, p): return ((p > 0.5) == y).sum()\n"
        "def weighted(y, p, sample_weight): return sample_weight @ ((p > 0.5) == y)\n"
    )
    made = ready(counted_patterns(), target="y", weight="w", metric="hits:weighted")
    test = made.outline.read("test")
    assert made.scorer.score(test.label).metrics["hits:weighted"] == test.weight.sum()
    with pytest.raises(InputError, match=r"would ignore the weights.*`sample_weight`"):
        ready(counted_patterns(), target="y", weight="w", metric="hits:plain")


@pytest.mark.parametrize("changed", [{"weight": "w"}, {"grid": {"rounds": [1, 2]}}])
def test_a_run_that_was_scored_the_old_way_is_not_resumed(changed, monkeypatch):
    suite = api.resolve(None, data=counted_patterns(), target="y", split={"valid": 0.2}, **changed)
    works = [work.prepare_workload(suite, "table", None)]
    with monkeypatch.context() as patch:
        patch.setattr("boostbench.reports.results.SCORING", 0)
        resume.start_record(suite, works, [], Path.cwd()).save()
    with pytest.raises(InputError, match="cannot be resumed"):
        resume.resume_record(suite, works, [], Path.cwd())


def test_an_undefined_metric_is_none():
    assert metrics.AUC(np.ones(3), np.full(3, 0.5)) is None
    assert metrics.AUC(np.arange(2.0), np.full(2, 0.5), np.arange(2.0)) is None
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
        ([0, 1, 2, 3, 4, 5], 2.5, "between 0 and 1"),
    ],
)
def test_each_test_row_needs_exactly_one_valid_prediction(rows, value, message):
    made = ready(tables.tiny(), target="y")
    row = made.outline.read("test").row[rows]
    with pytest.raises(BadPredictions, match=message):
        made.scorer.check([prediction_table(row, np.full(len(row), value))])


def test_a_grid_is_scored_by_the_given_point_or_its_best():
    made = ready(tables.tiny(), target="y", grid={"max_depth": [1, 2]})
    label = made.outline.read("test").label
    prediction = np.concatenate([1 - label, label])
    score = made.scorer.score(prediction)
    assert (score.point, score.metrics["auc"]) == ("max_depth=2", 1)
    assert made.scorer.score(prediction, "max_depth=1").metrics["auc"] == 0


@pytest.mark.parametrize("split", [{}, {"test": 0.9}, {"last": 100}, {"by": "a", "test_from": 1}])
def test_a_grid_takes_validation_rows_from_the_training_rows(split):
    plain, grid = (
        ready(counted_patterns(), target="y", split=split, **more).outline
        for more in ({}, {"grid": {"rounds": [1, 2]}})
    )
    train, valid = (grid.read(part).row.tolist() for part in ("train", "valid"))
    assert grid.read("test").row.tolist() == plain.read("test").row.tolist()
    assert sorted(train + valid) == plain.read("train").row.tolist()
    assert len(valid) == pytest.approx(len(train) / 4, abs=2)


OWN_ENGINE = """
import lightgbm

class Opaque:
    def fit(self, job):
        rows = job.read("train")
        return {
            unit.number: lightgbm.train(
                unit.recipe.params, lightgbm.Dataset(rows.features, rows.label), unit.recipe.rounds
            )
            for unit in job.units()
        }

    def predict(self, job, models):
        return [model.predict(job.read("test").features) for model in models.values()]
"""


def report_of(cell, made):
    cell.samples = [made_up.sample(1.0)]
    results = Results(cells=[cell], workloads=[made.record()], folder=Path.cwd())
    write(results, Path.cwd())
    return markdown.render(Document("", terminal.summary(results))), Path("report.md").read_text()


def test_a_grids_winner_is_the_best_on_the_validation_rows_on_any_engine():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.normal(size=600), "day": np.arange(600)})
    # More rounds fit the test rows better, and the validation rows worse.
    table["y"] = np.where(table.day.between(400, 499), -table.a, table.a)
    split = {"by": "day", "valid_from": 400, "test_from": 500}
    workload = {"target": "y", "split": split, "grid": {"rounds": [9, 2, 20]}}
    Path("opaque.py").write_text(OWN_ENGINE)
    own = {"engines": "mine", "engine": {"mine": {"class": "opaque:Opaque"}}}
    local, mine = first_samples(data=table, **workload, **ALONE | own).values()

    for cell in (local, mine):
        kept = predictions(cell).query("model == 'rounds=2'")
        assert cell.point == "rounds=2"
        assert cell.metrics["rmse"] == pytest.approx(
            np.square(kept.label - kept.prediction).mean() ** 0.5
        )
    assert (local.trees, [model.trees for model in local.models]) == (2, [9, 2, 20])
    worst = (
        report_of(local, ready(table, **workload))[1].split("# The worst models")[1].split("\n#")[0]
    )
    assert "rounds=9" in worst
    assert "rounds=2 " not in worst


@pytest.mark.parametrize("group_by", [[], ["shop"]])
def test_a_model_that_predicts_one_value_is_called_out(group_by):
    table = counted_patterns().drop(columns="w")
    table["shop"] = np.where(np.arange(len(table)) < 60, "tiny", "large")
    table["y"] = table.a * 2
    leaf = 100 if group_by else 1_000
    workload = {
        "target": "y",
        "group_by": group_by,
        "params": {"rounds": 3, "min_child_weight": leaf},
    }
    [cell] = first_samples(data=table, **workload, **ALONE).values()

    beside = "(one value in 1 group)" if group_by else "(predicts one value)"
    for page in report_of(cell, ready(table, **workload)):
        assert f"{table_values.plain_score(cell, 'rmse').text} {beside}" in page.replace("\\", "")
    assert "predicts one value" in fields.cell_tags(cell)["constant"]
    assert [model.name for model in cell.models if model.constant] == ["tiny"][: len(group_by)]


def test_a_users_metric_is_imported_and_its_direction_found():
    Path("money.py").write_text(
        "def gain(y, p): return ((p > 0.5) == y).sum()\ndef loss(y, p): return abs(y - p).max()\n"
    )
    for name, higher in (("money:gain", True), ("money:loss", False)):
        assert ready(tables.shops(), target="sold", metric=name).metric.higher_is_better == higher
    with pytest.raises(InputError, match="money:nothing"):
        ready(tables.shops(), target="sold", metric="money:nothing")


def test_reports_have_a_name_for_each_metric_and_for_no_other():
    known = [
        metrics.named(name, task, quantile=0.5)
        for task, kind in TASKS.items()
        for name in kind.metrics + kind.other_metrics
    ]
    names = {metric.name.partition("@")[0] for metric in [*known, metrics.COVERAGE]}
    assert names == numbers.METRICS.keys()
