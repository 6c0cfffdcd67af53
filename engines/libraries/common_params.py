"""The common parameters, and what each library calls them. `boostbench list` prints this."""

from typing import Any, NamedTuple


class Common(NamedTuple):
    xgboost: str
    lightgbm: str
    default: Any
    meaning: str
    kind: type = float
    least: float = 0
    most: float = float("inf")


COMMON = {
    "rounds": Common("num_boost_round", "num_iterations", 100, "boosting rounds", int, 1),
    "learning_rate": Common("learning_rate", "learning_rate", 0.1, "shrinkage", float, 1e-9),
    "max_depth": Common(
        "max_depth",
        "max_depth",
        6,
        "levels in a tree; no limit if only max_leaves is given",
        int,
        1,
        64,
    ),
    "max_leaves": Common(
        "max_leaves", "num_leaves", None, "leaves in a tree; 2^depth if left out", int, 2, 2**17
    ),
    "min_child_weight": Common(
        "min_child_weight", "min_sum_hessian_in_leaf", 1, "least sum of hessians in a leaf"
    ),
    "subsample": Common(
        "subsample", "bagging_fraction", None, "share of rows for each tree", float, 1e-9, 1
    ),
    "colsample_bytree": Common(
        "colsample_bytree",
        "feature_fraction",
        None,
        "share of columns for each tree",
        float,
        1e-9,
        1,
    ),
    "l1": Common("reg_alpha", "lambda_l1", None, "L1 penalty on leaves"),
    # No default of ours: with a penalty, LightGBM's serial and parallel learners part ways.
    "l2": Common("reg_lambda", "lambda_l2", None, "L2 penalty on leaves"),
    "gamma": Common("gamma", "min_gain_to_split", None, "least gain for a split"),
    "max_bin": Common("max_bin", "max_bin", None, "bins for a feature", int, 2, 2**16),
    # About 200 rows a bin. Every rank bins the whole sample, so more costs time on each.
    "bin_sample": Common(
        "bin_sample", "bin_construct_sample_cnt", 50_000, "rows that bins are made from", int, 1
    ),
    "seed": Common("seed", "seed", 0, "for sampling rows and columns", int, 0, 2**30),
    "objective": Common(
        "objective",
        "objective",
        None,
        "squared_error, absolute_error, quantile, poisson, gamma or tweedie",
        str,
    ),
    "tweedie_power": Common(
        "tweedie_variance_power", "tweedie_variance_power", None, "from 1 to 2", float, 1, 1.999
    ),
    "quantile": Common("quantile_alpha", "alpha", None, "which quantile", float, 1e-9, 1 - 1e-9),
    "scale_pos_weight": Common(
        "scale_pos_weight", "scale_pos_weight", None, "weight of the positive class", float, 1e-9
    ),
    "monotone": Common(
        "monotone_constraints", "monotone_constraints", None, "{ column = 1 or -1 }", dict
    ),
    "early_stopping": Common(
        "early_stopping_rounds", "early_stopping_round", None, "rounds without gain", int, 1
    ),
}
