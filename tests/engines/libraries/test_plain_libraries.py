"""`local` against scripts that use each library directly, and share no code with ours."""

import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import datasets, metrics

from tests.support.measuring import first_samples, predictions
from tests.support.ranks import job_for, predict, train

AGARICUS = Path(__file__).resolve().parents[4] / "shared" / "data"


def table_of(task):
    random = np.random.default_rng(5)
    table = pd.DataFrame(random.normal(size=(3_000, 3)).astype("float32"), columns=list("abc"))
    signal = table["a"] + table["b"] ** 2 + random.normal(size=len(table))
    table.loc[::7, "a"] = np.nan
    table["y"] = {
        "binary": (signal > 1).astype(int),
        "multiclass": np.digitize(signal, [0, 2]),
        "regression": signal.astype("float32"),
        "counts": random.poisson(np.exp(signal.clip(-2, 3) / 2)),
    }[task]
    return table


def halves(table, test_rows):
    test, train = table.loc[test_rows], table.drop(test_rows)
    return train.drop(columns="y"), train["y"], test.drop(columns="y")


def plain(model, table, test_rows):
    features, label, test = halves(table, test_rows)
    model.fit(features, label)
    if not hasattr(model, "predict_proba"):
        return model.predict(test)
    return model.predict_proba(test)[:, 1] if label.nunique() == 2 else model.predict_proba(test)


@pytest.mark.parametrize(
    ("task", "ours", "estimator", "theirs"),
    [
        ("binary", {}, xgboost.XGBClassifier, {}),
        ("binary", {"scale_pos_weight": 3}, xgboost.XGBClassifier, {"scale_pos_weight": 3}),
        ("multiclass", {}, xgboost.XGBClassifier, {}),
        ("regression", {"l1": 0.6}, xgboost.XGBRegressor, {"reg_alpha": 0.6}),
        ("counts", {"objective": "tweedie"}, xgboost.XGBRegressor, {"objective": "reg:tweedie"}),
        (
            "regression",
            {"objective": "quantile", "quantile": 0.8},
            xgboost.XGBRegressor,
            {"objective": "reg:quantileerror", "quantile_alpha": 0.8},
        ),
        ("binary", {}, lightgbm.LGBMClassifier, {}),
        ("multiclass", {}, lightgbm.LGBMClassifier, {}),
        ("regression", {"l1": 0.6}, lightgbm.LGBMRegressor, {"reg_alpha": 0.6}),
        ("counts", {"objective": "poisson"}, lightgbm.LGBMRegressor, {"objective": "poisson"}),
        (
            "regression",
            {"objective": "absolute_error"},
            lightgbm.LGBMRegressor,
            {"objective": "l1"},
        ),
    ],
)
def test_common_parameters_give_the_plain_librarys_model(task, ours, estimator, theirs):
    table, library = table_of(task), estimator.__module__.partition(".")[0]
    ours = {"rounds": 15, "max_depth": 3, "min_child_weight": 2, **ours}
    theirs = {"n_estimators": 15, "max_depth": 3, "min_child_weight": 2, **theirs}
    if library == "lightgbm":
        theirs |= {"num_leaves": 8, "min_child_samples": 1, "verbose": -1}
    theirs["learning_rate"] = 0.1
    if (library, task) == ("lightgbm", "multiclass"):
        theirs |= {"learning_rate": 0.075, "min_child_weight": 1.5}
    job = job_for(table, library, target="y", params=ours)
    expected = plain(estimator(n_jobs=1, **theirs), table, job.read("test").row)
    np.testing.assert_allclose(predict(job), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("estimator", [xgboost.XGBClassifier, lightgbm.LGBMClassifier])
def test_a_file_of_scikit_learn_parameters_gives_that_estimators_model(estimator):
    table, library = table_of("binary"), estimator.__module__.partition(".")[0]
    model = estimator(n_estimators=12, reg_lambda=3, n_jobs=1, verbosity=0)
    Path("model.json").write_text(json.dumps(model.get_params()))
    job = job_for(table, library, target="y", **{library: "model.json"})
    expected = plain(model, table, job.read("test").row)
    np.testing.assert_allclose(predict(job), expected, atol=1e-5)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "counts"])
def test_stages_are_the_predictions_of_shorter_models(library, task):
    def job(rounds):
        params = {"rounds": rounds, "max_depth": 2}
        params |= {"objective": "poisson"} if task == "counts" else {}
        return job_for(table_of(task), library, target="y", params=params)

    stages = list(train(job(60)).stages(job(60).read("test").features))
    assert len(stages) == 60
    for rounds in (1, 2, 53):
        np.testing.assert_allclose(stages[rounds - 1], predict(job(rounds)), rtol=1e-4, atol=1e-5)


def test_the_local_engine_scores_as_a_plain_script_does():
    table = table_of("binary")
    cells = first_samples(data=table, target="y", engines="local", libraries="xgboost")
    [cell] = cells.values()
    rows = predictions(cell).index
    expected = plain(xgboost.XGBClassifier(learning_rate=0.1, n_jobs=1), table, rows)
    label = table.loc[rows, "y"]
    assert cell.metrics["auc"] == pytest.approx(metrics.roc_auc_score(label, expected), abs=1e-5)
    assert cell.metrics["logloss"] == pytest.approx(metrics.log_loss(label, expected), abs=1e-5)


@pytest.mark.skipif(not AGARICUS.is_dir(), reason="the agaricus files lie outside the project")
@pytest.mark.slow
def test_agaricus_gives_xgboosts_own_figures_on_all_three_engines():
    for part in ("train", "test"):
        file = str(AGARICUS / f"agaricus.{part}.libsvm")
        features, label = datasets.load_svmlight_file(file, n_features=127, zero_based=True)
        table = pd.DataFrame(features.toarray()).add_prefix("x").assign(y=label.astype(int))
        table.to_parquet(f"{part}.parquet")
    cells = first_samples(
        data="train.parquet",
        target="y",
        split={"file": "test.parquet"},
        libraries="xgboost",
        params={"rounds": 2},
        xgboost={"max_depth": 2, "eta": 1, "base_score": 0.5},
    )
    assert [engine for _, engine, _ in cells] == ["local", "beam", "spark"]
    for cell in cells.values():
        assert (round(cell.metrics["auc"], 6), round(cell.metrics["logloss"], 6)) == (
            0.97993,
            0.137874,
        )
