"""Only the ratios between weights affect the model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from boostbench import api
from boostbench.engines.job import Job
from boostbench.engines.worker import steps
from boostbench.errors import InputError
from boostbench.suite import workload
from tests.support.measuring import first_samples
from tests.support.ranks import job_for, predict, train

LIBRARIES = ["xgboost", "lightgbm"]
ROWS = 2_000
PARAMS = {"rounds": 15, "max_depth": 3, "learning_rate": 0.3}


def table_of(task, scale):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(ROWS, 2)), columns=list("ab"))
    level = random.integers(0, 12, ROWS)
    signal = table["a"] + table["b"] + level % 3 - 1 + random.normal(0, 0.5, ROWS)
    return table.assign(
        kind=[f"k{each}" for each in level],
        w=random.uniform(0.5, 1.5, ROWS) * scale,
        y=signal if task == "regression" else signal > 0,
    )


def auc(label, prediction):
    return roc_auc_score(label > 0, prediction)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_constant_factor_leaves_the_model_good(library, task):
    scores = []
    for scale in (1, 1e-6, 1 / ROWS, 1e6):
        job = job_for(table_of(task, scale), library, target="y", weight="w", params=PARAMS)
        assert job.read("train").weight.mean() == pytest.approx(scale, rel=0.05)
        scores.append(auc(job.read("test").label, predict(job)))
    assert scores[0] > 0.94
    assert scores == pytest.approx([scores[0]] * 4, abs=0.01)


@pytest.mark.parametrize("library", LIBRARIES)
def test_groups_of_different_scales_are_good_at_each_point_of_a_grid(library):
    table = table_of("binary", 1e-5).assign(shop=np.arange(ROWS) % 2)
    table["w"] *= 1_000.0 ** table["shop"]
    keys = {"weight": "w", "group_by": "shop", "params": PARAMS, "grid": {"max_depth": [2, 3]}}
    [spec] = api.resolve(None, data=table, target="y", **keys).workloads.values()
    data = workload.prepare_data(spec)
    recipes = workload.recipes(spec, data, library)
    job = Job(data=data, library=library, recipes=recipes, workers=1, staging="")
    assert len(job.units()) == 4
    for unit in job.units():
        rows, test = job.read("train", unit), job.read("test", unit)
        model = steps.fit_serial(job, unit, rows, rows, 1, steps.WorkerStats())
        assert auc(test.label, model.predict(test.features)) > 0.92


def test_given_values_stay_and_one_huge_weight_does_not_set_the_defaults():
    table = table_of("binary", 0.001)
    table.loc[:4, "w"] = 1e6
    job = job_for(table, "xgboost", target="y", weight="w", params={"l2": 2})
    assert job.params["reg_lambda"] == 2
    assert job.params["min_child_weight"] == pytest.approx(0.001, rel=0.05)


def test_a_file_keeps_the_librarys_defaults_unless_the_weights_are_small():
    Path("model.json").write_text(json.dumps({"n_estimators": 15, "min_child_weight": None}))
    keys = {"target": "y", "weight": "w", "xgboost": "model.json"}
    assert "min_child_weight" not in job_for(table_of("binary", 3), "xgboost", **keys).params
    small = job_for(table_of("binary", 1 / ROWS), "xgboost", **keys)
    assert auc(small.read("test").label, predict(small)) > 0.94


@pytest.mark.parametrize(
    ("library", "scale"), [("xgboost", 1e-9), ("xgboost", 1e20), ("lightgbm", 1e-16)]
)
def test_weights_beyond_a_librarys_precision_are_refused(library, scale):
    with pytest.raises(InputError, match="Multiply the weight column by"):
        job_for(table_of("binary", scale), library, target="y", weight="w")


def contrary_table():
    """Most rows weigh nothing and go the other way, so unweighted validation stops at once."""
    random = np.random.default_rng(0)
    x, heavy = random.integers(-8, 9, ROWS) / 4, random.random(ROWS) < 0.3
    y = np.where(heavy, x, -x) + random.normal(0, 0.5, ROWS)
    noise = random.integers(0, 40, ROWS) / 4
    return pd.DataFrame({"x": x, "noise": noise, "w": np.where(heavy, 1, 1e-4), "y": y})


STOPPING = {
    "target": "y",
    "weight": "w",
    "split": {"valid": 0.3, "test": 0.2},
    "params": {"rounds": 200, "max_depth": 3, "early_stopping": 3},
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_early_stopping_weighs_the_validation_rows(library):
    assert 10 < train(job_for(contrary_table(), library, **STOPPING), 2).trees < 200


@pytest.mark.slow
@pytest.mark.parametrize("library", LIBRARIES)
def test_early_stopping_weighs_the_validation_rows_on_every_engine(library):
    cells = first_samples(data=contrary_table(), engines="all", libraries=library, **STOPPING)
    assert len(cells) == 5
    for cell in cells.values():
        assert cell.status == "ok", cell.reason
        assert 10 < cell.trees < 200, cell.engine
