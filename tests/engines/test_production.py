"""Two workloads like those that people run, on every engine and against plain scripts."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import average_precision_score

from tests.support.measuring import first_samples, predictions

pytestmark = pytest.mark.slow
FEATURES = ["amount", "hour", "age"]


def payments(rows=70_000):
    random = np.random.default_rng(7)
    table = pd.DataFrame(random.normal(size=(rows, 3)).round(2).astype("float32"), columns=FEATURES)
    risk = 1 / (1 + np.exp(8.6 - 2.2 * table["amount"] - np.abs(table["hour"])))
    table["fraud"] = (random.random(rows) < risk * 0.003 / risk.mean()).astype(int)
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) * 300 // rows, "D")
    return table


def test_a_fraud_model():
    table = payments()
    cells = first_samples(
        data=table,
        target="fraud",
        engines="all",
        features=FEATURES,
        metric="pr_auc",
        split={"by": "day", "valid_from": "2024-07-01", "test_from": "2024-09-01"},
        params={
            "rounds": 300,
            "max_depth": 3,
            "min_child_weight": 1,
            "scale_pos_weight": 20,
            "early_stopping": 20,
            "monotone": {"amount": 1},
        },
    )
    assert {cell.status for cell in cells.values()} == {"ok"}
    for (_, engine, _), cell in cells.items():
        assert cell.trees < 300
        assert engine == "spark-ml" or cell.parity.verdict != "different"

    train, test = table[table["day"] < "2024-07-01"], table[table["day"] >= "2024-09-01"]
    valid = table.drop(train.index).drop(test.index)
    same = {"n_estimators": 300, "learning_rate": 0.1, "max_depth": 3, "scale_pos_weight": 20}
    same |= {"min_child_weight": 1, "early_stopping_rounds": 20, "n_jobs": 1}
    models = {
        "xgboost": xgboost.XGBClassifier(
            **same, monotone_constraints=(1, 0, 0), eval_metric="aucpr"
        ),
        "lightgbm": lightgbm.LGBMClassifier(
            **same, monotone_constraints=[1, 0, 0], metric="average_precision", min_child_samples=1
        ),
    }
    for library, model in models.items():
        model.fit(train[FEATURES], train["fraud"], eval_set=[(valid[FEATURES], valid["fraud"])])
        expected, cell = model.predict_proba(test[FEATURES])[:, 1], cells[library, "local", 2]
        np.testing.assert_allclose(predictions(cell)["prediction"], expected, atol=1e-5)
        score = average_precision_score(test["fraud"], expected)
        assert cell.metrics["pr_auc"] == pytest.approx(score, abs=1e-4)


def test_three_thousand_tweedie_models():
    random, stores, weeks = np.random.default_rng(8), 3_000, 60
    table = pd.DataFrame(
        {"store": np.tile(np.arange(stores), weeks), "week": np.repeat(np.arange(weeks), stores)}
    )
    table["price"] = random.uniform(1, 3, len(table)).astype("float32")
    table["sold"] = random.poisson((1 + table["store"] % 7) * 3 / table["price"])
    cells = first_samples(
        data=table,
        target="sold",
        engines="all",
        features=["price"],
        group_by=["store"],
        split={"latest": "week"},
        metric="tweedie_deviance",
        params={"objective": "tweedie", "rounds": 5, "max_depth": 2},
    )
    for cell in cells.values():
        assert (cell.parity.verdict, len(cell.models)) == ("identical", stores)

    same = {
        "n_estimators": 5,
        "learning_rate": 0.1,
        "max_depth": 2,
        "min_child_weight": 1,
        "n_jobs": 1,
    }
    models = {
        "xgboost": xgboost.XGBRegressor(**same, objective="reg:tweedie"),
        "lightgbm": lightgbm.LGBMRegressor(**same, objective="tweedie", min_child_samples=1),
    }
    for library, model in models.items():
        ours = predictions(cells[library, "local", 2])["prediction"]
        for store in range(0, stores, 149):
            rows = table[table["store"] == store]
            expected = model.fit(rows[["price"]][:-1], rows["sold"][:-1]).predict(
                rows[["price"]][-1:]
            )
            assert ours[rows.index[-1]] == pytest.approx(expected[0], rel=1e-4)
