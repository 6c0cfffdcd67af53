import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from boostbench import api
from boostbench.conformance import tables
from boostbench.engines.driver.distributed import check_distributable
from boostbench.engines.libraries.common_params import COMMON
from boostbench.engines.libraries.params import SCHEMAS
from boostbench.engines.worker.trial_fit import check_params_by_training
from boostbench.errors import InputError, Unsupported
from boostbench.suite import workload as work
from tests.support.ranks import job_for, predict, train, with_workers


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


def test_lightgbms_private_table_of_aliases_is_still_readable():
    aliases = SCHEMAS["lightgbm"].aliases()
    assert aliases["sub_row"] == aliases["bagging_fraction"] == "bagging_fraction"


@pytest.mark.parametrize("library", SCHEMAS)
def test_a_schema_refers_to_parameters_by_their_main_names(library):
    schema = SCHEMAS[library]
    # XGBoost has no parameter for the size of the bin sample.
    names = {schema.name(name) for name in COMMON} - {"bin_sample"}
    names |= {schema.booster, schema.metric, *schema.fixed, *schema.weighted}
    names |= {*schema.managed, *schema.refused.keys() - schema.ignored, *schema.serial}
    assert names <= set(schema.aliases().values())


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
        ("xgboost", {"params": {"num_trees": 3}}, 'Did you mean "rounds"'),
        ("xgboost", {"params": {"folds": 5}}, "key of the workload"),
        ("xgboost", {"params": {"min_child_samples": 5}}, "under `lightgbm`"),
        ("xgboost", {"params": {"objective": "huber"}}, "under `lightgbm`"),
        ("lightgbm", {"params": {"objective": "reg:pseudohubererror"}}, "under `xgboost`"),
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
    check_distributable(alone)
    with pytest.raises(Unsupported, match="quantiles"):
        check_distributable(with_workers(alone, 2))


def recipes(library, **workload):
    suite = api.resolve(None, data=tables.amounts(200), target="amount", **workload)
    [spec] = suite.workloads.values()
    return work.recipes(spec, work.prepare_data(spec), library)


def as_file(params):
    Path("model.json").write_text(json.dumps(params))
    return "model.json"


@pytest.mark.parametrize("form", [dict, as_file])
@pytest.mark.parametrize(
    ("library", "native", "message"),
    [
        ("xgboost", {"booster": "dart", "early_stopping_rounds": 3}, "dart cannot stop early"),
        ("lightgbm", {"boosting_type": "DART", "n_iter_no_change": 3}, "dart cannot stop early"),
        ("xgboost", {"rate_drop": 0.2}, 'no effect without booster = "dart"'),
        ("xgboost", {"booster": "dart", "skip_drop": 0.5}, "without rate_drop"),
        ("xgboost", {"scale_pos_weight": 4}, "without a binary task"),
        ("xgboost", {"huber_slope": 3}, "pseudohuber"),
        ("xgboost", {"num_class": 3}, "regression task"),
        ("xgboost", {"predictor": "gpu_predictor"}, "GPUs"),
        ("lightgbm", {"tree_learner": "voting"}, 'tree_learner = "voting" is refused'),
        ("lightgbm", {"drop_rate": 0.3}, 'without boosting = "dart"'),
        ("lightgbm", {"subsample": 0.5}, "without bagging_freq"),
        ("lightgbm", {"is_unbalance": True}, "without a binary task"),
        ("lightgbm", {"top_rate": 0.4}, "goss"),
        ("lightgbm", {"boosting": "rf", "feature_fraction": 0.5, "eta": 0.5}, "only averages"),
        ("lightgbm", {"raw_score": True}, "plain values"),
        ("lightgbm", {"input_model": "old.txt"}, "command line"),
        ("lightgbm", {"gpu_use_dp": True}, "GPUs"),
        ("lightgbm", {"label_gain": [0, 1]}, "ranking"),
        ("lightgbm", {"early_stopping_min_delta": 0.1}, "any gain"),
        ("lightgbm", {"forcedbins_filename": "absent.json"}, "there is no file"),
        ("lightgbm", {"metric": "l1,l2", "early_stopping": 3}, "follows one metric"),
    ],
)
def test_a_setting_that_would_be_dropped_is_refused(library, native, message, form):
    with pytest.raises(InputError, match=message):
        job(library, split={"valid": 0.2}, **{library: form(native)})


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ({"params": {"quantile": 0.5}}, "`quantile` has no effect"),
        ({"params": {"tweedie_power": 1.2}}, "`tweedie_power` has no effect"),
        ({"grid": {"scale_pos_weight": [1, 5]}}, "scale_pos_weight = 5 has no effect"),
        ({"grid": {"objective": ["quantile", "poisson"], "quantile": [0.9]}}, "`quantile` has no"),
        (
            {"grid": {"early_stopping": [3]}, "split": {"valid": 0.2}}
            | {"xgboost": {"booster": "dart"}, "lightgbm": {"boosting": "dart"}},
            "dart cannot stop early",
        ),
    ],
)
def test_common_parameters_and_grids_are_used_or_refused(library, workload, message):
    with pytest.raises(InputError, match=message):
        recipes(library, **workload)


def test_tweedie_power_may_serve_only_the_metric():
    [made] = recipes("xgboost", params={"tweedie_power": 1.2}, metric="tweedie_deviance")
    assert made.params["tweedie_variance_power"] == 1.2


@pytest.mark.parametrize(
    ("library", "native"),
    [
        ("xgboost", {"n_jobs": 8}),
        ("xgboost", {"eval_metric": "mae"}),
        ("lightgbm", {"num_machines": 4}),
    ],
)
def test_what_the_harness_sets_is_refused_in_a_table_and_left_out_of_a_dump(library, native):
    with pytest.raises(InputError, match=r"is refused|no effect"):
        job(library, **{library: native})
    dumped = job(library, **{library: as_file(native)}).params
    assert dumped == job(library, **{library: as_file({})}).params


def test_the_library_validates_a_grids_later_points_too():
    goss = job("lightgbm", lightgbm={"data_sample_strategy": "goss"})
    [first] = goss.recipes
    bagged = first.params | {"bagging_fraction": 0.5, "bagging_freq": 1}
    second = first.model_copy(update={"name": "subsample=0.5", "params": bagged})
    with pytest.raises(InputError, match=r"at subsample=0.5, LightGBM says: .*GOSS"):
        check_params_by_training("lightgbm", goss.data, first, second)


def test_a_forest_that_stops_early_is_the_forest_of_that_many_trees():
    forest = {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1}
    keys = {"lightgbm": forest, "split": {"valid": 0.2, "test": 0.2}}
    stopped = job("lightgbm", params={"early_stopping": 2}, **keys)
    trees = train(stopped).trees
    assert trees < 100
    shorter = job("lightgbm", params={"rounds": trees}, **keys)
    np.testing.assert_allclose(predict(stopped), predict(shorter))


@pytest.mark.parametrize(
    ("library", "workload"),
    [
        ("xgboost", {"params": {"max_leaves": 255}}),
        ("lightgbm", {"params": {"max_leaves": 255}}),
        ("xgboost", {"xgboost": {"max_leaves": 255}}),
        ("lightgbm", {"lightgbm": {"num_leaves": 255}}),
    ],
)
def test_leaves_without_a_depth_are_not_capped(library, workload):
    table = pd.DataFrame({"x": np.arange(2_000.0), "y": np.arange(2_000.0)})
    workload = workload | {"params": {"rounds": 1, "l2": 0, **workload.get("params", {})}}
    assert len(set(predict(job_for(table, library, target="y", **workload)))) > 128


@pytest.mark.parametrize("classes", [3, 6])
def test_both_libraries_grow_the_same_trees_for_several_classes(classes):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(0, 8, (2_000, 3)) + 0.5, columns=list("abc"))
    signal = table["a"] + table["b"] + random.normal(0, 3, len(table))
    table["y"] = pd.qcut(signal, classes, list("pqrstu")[:classes]).astype(str)
    params = {"rounds": 8, "max_depth": 2, "min_child_weight": 30, "l2": 20}
    # Before 3.1, XGBoost has no start score for each class.
    start = {"xgboost": {"base_score": 0.5}, "lightgbm": {"boost_from_average": False}}
    xgboost, lightgbm = (
        predict(job_for(table, name, target="y", params=params, **start)) for name in start
    )
    np.testing.assert_allclose(xgboost, lightgbm, atol=1e-5)
    own = job_for(table, "lightgbm", target="y", lightgbm={"learning_rate": 0.3})
    assert own.params["learning_rate"] == 0.3


@pytest.mark.parametrize("library", SCHEMAS)
@pytest.mark.parametrize(
    "names", [("absolute_error", "mae", "reg:absoluteerror"), ("squared_error", "regression")]
)
def test_either_librarys_name_for_a_common_objective_serves_both(library, names):
    common, *others = (job(library, params={"objective": name}).params for name in names)
    assert all(other == common for other in others)
