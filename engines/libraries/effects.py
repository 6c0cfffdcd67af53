"""Parameters that act only beside another one. Without it, both libraries ignore them silently."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.libraries.common_params import COMMON
from boostbench.engines.libraries.native import SCHEMAS
from boostbench.errors import InputError


class Condition(NamedTuple):
    holds: bool
    needs: str
    defaults: dict[str, Any]
    """The parameters that depend on it, each with the library's default."""


def effective(
    library: str,
    params: dict[str, Any],
    given: Mapping[str, Any],
    common: Mapping[str, Any],
    data: Prepared,
    metric: str,
) -> dict[str, Any]:
    """Leave out defaults that have no effect, and refuse any other value that has none.

    `given` are the user's, in the library's names, and `common` those that came by a common name.
    """
    dialect = SCHEMAS[library]
    objective = dialect.objectives[params["objective"]].common
    if "quantile" in common and objective != "quantile":
        raise InputError('`quantile` has no effect without objective = "quantile".')
    tweedie = objective == "tweedie" or metric == "tweedie_deviance"
    if "tweedie_power" in common and not tweedie:
        raise InputError('`tweedie_power` has no effect without objective = "tweedie".')
    tweedie = tweedie or params.get("metric") == "tweedie"
    conditions = [
        Condition(tweedie, "the Tweedie objective", {"tweedie_variance_power": 1.5}),
        *{"xgboost": _xgboost, "lightgbm": _lightgbm}[library](params, data),
    ]
    typed = {getattr(COMMON[name], library): (name, value) for name, value in common.items()}
    kept = dict(params)
    for condition in (condition for condition in conditions if not condition.holds):
        for name, default in condition.defaults.items():
            if given.get(name, default) != default:
                shown, value = typed.get(name, (name, given[name]))
                raise InputError(
                    f"{dialect.title}: {shown} = {json.dumps(value, default=str)} has no effect "
                    f"without {condition.needs}."
                )
            kept.pop(name, None)
    return kept


def _xgboost(params: Mapping[str, Any], data: Prepared) -> Iterator[Condition]:
    objective = params["objective"]
    # In a regression, XGBoost would apply it to the labels that happen to equal 1.
    yield Condition(data.task == "binary", "a binary task", {"scale_pos_weight": 1})
    yield Condition(
        objective == "reg:quantileerror", "the quantile objective", {"quantile_alpha": None}
    )
    yield Condition(
        objective == "reg:pseudohubererror" or params.get("eval_metric") == "mphe",
        'objective = "reg:pseudohubererror"',
        {"huber_slope": 1},
    )
    dropout = {"rate_drop": 0, "one_drop": 0, "skip_drop": 0}
    dropout_kind = {"sample_type": "uniform", "normalize_type": "tree"}
    yield Condition(params.get("booster") == "dart", 'booster = "dart"', dropout | dropout_kind)
    yield Condition(
        _is_on(params.get("rate_drop")) or _is_on(params.get("one_drop")),
        "rate_drop or one_drop",
        {"skip_drop": 0} | dropout_kind,
    )
    yield Condition("subsample" in params, "subsample", {"sampling_method": "uniform"})
    yield Condition(
        bool(data.categorical),
        "a categorical column",
        {"max_cat_to_onehot": 4, "max_cat_threshold": 64},
    )


def _lightgbm(params: Mapping[str, Any], data: Prepared) -> Iterator[Condition]:
    objective, boosting = params["objective"], params.get("boosting")
    losses = {objective, str(params.get("metric"))}
    by_class = {"pos_bagging_fraction": 1, "neg_bagging_fraction": 1}
    yield Condition(
        objective == "binary",
        'a binary task and the objective "binary"',
        {"scale_pos_weight": 1, "is_unbalance": False} | by_class,
    )
    yield Condition(
        bool(losses & {"quantile", "huber"}), "the quantile or Huber objective", {"alpha": 0.9}
    )
    yield Condition("fair" in losses, 'objective = "fair"', {"fair_c": 1})
    yield Condition(
        objective == "poisson", 'objective = "poisson"', {"poisson_max_delta_step": 0.7}
    )
    yield Condition("multi_error" in losses, 'metric = "multi_error"', {"multi_error_top_k": 1})
    yield Condition("auc_mu" in losses, 'metric = "auc_mu"', {"auc_mu_weights": None})
    yield Condition(
        _is_on(params.get("bagging_freq")),
        "bagging_freq (subsample_freq) above 0",
        {"bagging_fraction": 1} | by_class,
    )
    yield Condition(
        all(params.get(name, 1) == 1 for name in by_class),
        "pos_bagging_fraction and neg_bagging_fraction at 1, since they replace it",
        {"bagging_fraction": 1},
    )
    yield Condition(
        boosting == "dart",
        'boosting = "dart"',
        {"drop_rate": 0.1, "max_drop": 50, "skip_drop": 0.5, "drop_seed": 4}
        | {"xgboost_dart_mode": False, "uniform_drop": False},
    )
    yield Condition(boosting != "rf", 'boosting, and "rf" only averages', {"learning_rate": 0.1})
    yield Condition(
        "goss" in (boosting, params.get("data_sample_strategy")),
        'data_sample_strategy = "goss"',
        {"top_rate": 0.2, "other_rate": 0.1},
    )
    yield Condition(_is_on(params.get("linear_tree")), "linear_tree", {"linear_lambda": 0})
    yield Condition(_is_on(params.get("extra_trees")), "extra_trees", {"extra_seed": 6})
    yield Condition(
        _is_on(params.get("use_missing", True)), "use_missing", {"zero_as_missing": False}
    )
    yield Condition(
        _is_on(params.get("use_quantized_grad")),
        "use_quantized_grad",
        {"num_grad_quant_bins": 4, "quant_train_renew_leaf": False, "stochastic_rounding": True},
    )
    yield Condition(
        "monotone_constraints" in params,
        "monotone constraints",
        {"monotone_constraints_method": "basic", "monotone_penalty": 0},
    )
    yield Condition(
        any(name.startswith("cegb_penalty") and _is_on(params[name]) for name in params),
        "a cegb_penalty",
        {"cegb_tradeoff": 1},
    )
    yield Condition(
        bool(data.categorical),
        "a categorical column",
        {"cat_l2": 10, "cat_smooth": 10, "min_data_per_group": 100}
        | {"max_cat_to_onehot": 4, "max_cat_threshold": 32},
    )


def _is_on(value: Any) -> bool:
    """Both libraries also take their values as text."""
    return bool(value) and str(value).lower() not in ("0", "0.0", "-1", "false")
