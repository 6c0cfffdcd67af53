import pytest

from boostbench.conformance import tables
from boostbench.engines.placing import check_together
from boostbench.errors import InputError, Unsupported
from tests.engines.ranks import job_for, with_workers


def job(library, **workload):
    return job_for(tables.amounts(200), library, target="amount", **workload)


def test_common_parameters_reach_each_library_under_its_own_names():
    params = {"rounds": 7, "max_depth": 3, "subsample": 0.5, "l1": 0.6, "gamma": 1.2}
    xgboost, lightgbm = job("xgboost", params=params), job("lightgbm", params=params)
    assert xgboost.rounds == lightgbm.rounds == 7
    assert xgboost.params.items() >= {"reg_alpha": 0.6, "gamma": 1.2, "subsample": 0.5}.items()
    expected = {"lambda_l1": 0.6, "min_gain_to_split": 1.2, "bagging_freq": 1, "num_leaves": 8}
    assert lightgbm.params.items() >= expected.items()


@pytest.mark.parametrize(("library", "alias"), [("xgboost", "eta"), ("lightgbm", "shrinkage_rate")])
def test_the_librarys_own_names_win_under_any_alias(library, alias):
    made = job(
        library, params={"learning_rate": 0.5}, **{library: {alias: 0.25, "n_estimators": 3}}
    )
    assert (made.params["learning_rate"], made.rounds) == (0.25, 3)
    assert alias not in made.params


@pytest.mark.parametrize(
    ("library", "name"), [("xgboost", "reg:squarederror"), ("lightgbm", "regression")]
)
def test_the_old_name_of_squared_error_is_understood(library, name):
    assert job(library, params={"objective": "reg:linear"}).params["objective"] == name


def test_constraints_go_by_column_name():
    params = {"monotone": {"b": -1, "d": 1}}
    assert job("xgboost", params=params).params["monotone_constraints"] == "(0,-1,0,1,0)"
    assert job("lightgbm", params=params).params["monotone_constraints"] == [0, -1, 0, 1, 0]


@pytest.mark.parametrize(
    ("library", "workload", "message"),
    [
        ("xgboost", {"xgboost": {"max_dept": 3}}, 'Did you mean "max_depth"'),
        ("lightgbm", {"lightgbm": {"num_leafs": 3}}, 'Did you mean "num_lea'),
        ("xgboost", {"lightgbm": {"device": "gpu"}}, "GPUs are not supported"),
        ("xgboost", {"xgboost": {"device": "cuda"}}, "GPUs are not supported"),
        ("xgboost", {"xgboost": {"eta": 0.1, "learning_rate": 0.2}}, "twice"),
        ("xgboost", {"xgboost": {"subsample": 7}}, "XGBoost says: .*subsample"),
        ("lightgbm", {"lightgbm": {"num_leaves": 1}}, "LightGBM says: .*num_leaves"),
        ("xgboost", {"params": {"objective": "tweedy"}}, 'Did you mean "tweedie"'),
        ("xgboost", {"params": {"monotone": {"bb": 1}}}, 'Did you mean "b"'),
        ("xgboost", {"params": {"early_stopping": 3}}, "needs validation rows"),
        ("xgboost", {"params": {"eta": 0.3}}, 'Did you mean "learning_rate"'),
        ("xgboost", {"params": {"rounds": 0}}, "at least 1"),
        ("xgboost", {"params": {"max_depth": "deep"}}, "whole number"),
        ("xgboost", {"xgboost": "absent.json"}, "absent.json: No such file"),
    ],
)
def test_bad_parameters_are_named(library, workload, message):
    with pytest.raises(InputError, match=message):
        job(library, **workload)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_quantiles_are_refused_on_several_workers_only(library):
    alone = job(library, params={"objective": "absolute_error"})
    check_together(alone)
    with pytest.raises(Unsupported, match="quantiles"):
        check_together(with_workers(alone, 2))
