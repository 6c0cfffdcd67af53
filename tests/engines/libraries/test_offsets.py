"""Offsets against scripts that use each library directly, and on several ranks."""

import lightgbm
import numpy as np
import pytest
import xgboost
from scipy.special import expit

from boostbench import api
from boostbench.conformance import tables
from boostbench.errors import InputError
from boostbench.suite.workload import prepare_workload
from tests.support.ranks import job_for, predict, train

LIBRARIES = ["xgboost", "lightgbm"]
FEATURES = list("abc")
# Ours, then XGBoost's, LightGBM's and the inverse of the link.
OBJECTIVES = {
    "poisson": ("count:poisson", "poisson", np.exp),
    "tweedie": ("reg:tweedie", "tweedie", np.exp),
    "squared_error": ("reg:squarederror", "regression", np.asarray),
    "binary:logistic": ("binary:logistic", "binary", expit),
}


def table_for(objective):
    table = tables.policies().astype(dict.fromkeys(FEATURES, "float32"))
    return table.assign(claims=table.claims.clip(upper=1)) if "binary" in objective else table


def job(library, objective, **keys):
    params = {"objective": objective, "rounds": 10, "max_depth": 3, "min_child_weight": 25}
    return job_for(
        table_for(objective), library, target="claims", offset="log_exposure", params=params, **keys
    )


def plain(library, objective, rows, test):
    for_xgboost, for_lightgbm, inverse = OBJECTIVES[objective]
    shared = {"n_estimators": 10, "max_depth": 3, "min_child_weight": 25, "learning_rate": 0.1}
    if library == "xgboost":
        model = xgboost.XGBRegressor(objective=for_xgboost, n_jobs=1, **shared)
        model.fit(rows[FEATURES], rows.claims, base_margin=rows.log_exposure)
        return model.predict(test[FEATURES], base_margin=test.log_exposure)
    model = lightgbm.LGBMRegressor(
        objective=for_lightgbm, num_leaves=8, min_child_samples=1, n_jobs=1, verbose=-1, **shared
    )
    model.fit(rows[FEATURES], rows.claims, init_score=rows.log_exposure)
    return inverse(model.predict(test[FEATURES], raw_score=True) + test.log_exposure)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_any_number_of_ranks_gives_a_plain_scripts_predictions(library, objective):
    table, ours = table_for(objective), job(library, objective)
    test = ours.read("test")
    expected = plain(library, objective, table.drop(test.row), table.loc[test.row])
    for workers in (1, 2, 3):
        np.testing.assert_allclose(predict(ours, workers), expected, rtol=1e-6, atol=1e-6)
    *_, last = train(ours).stages(test.features, test.offset)
    np.testing.assert_allclose(last, expected, rtol=1e-5, atol=1e-5)


def test_a_start_score_beside_an_offset_is_refused():
    with pytest.raises(InputError, match="base_score = 2 has no effect"):
        job("xgboost", "poisson", xgboost={"base_score": 2})


def notes(objective, change):
    table = tables.policies()
    table["log_exposure"] = change(table.log_exposure)
    workload = {"target": "claims", "offset": "log_exposure", "params": {"objective": objective}}
    suite = api.resolve(None, data=table, **workload)
    return " ".join(prepare_workload(suite, "table", None).record().notes)


@pytest.mark.parametrize("objective", ["poisson", "tweedie"])
def test_an_exposure_in_days_is_refused_as_an_offset(objective):
    with pytest.raises(InputError, match="Give the log of the exposure"):
        notes(objective, lambda offset: 365 * np.exp(offset))


def test_an_offset_far_from_the_mean_rate_is_pointed_out_with_the_number_to_add():
    assert "offset" not in notes("poisson", lambda offset: offset)
    assert "offset" not in notes("squared_error", lambda offset: offset + 500)
    # The mean of exp(a / 2) is exp(1 / 8).
    assert "add -2.9" in notes("poisson", lambda offset: offset + 3.075)
