"""The parameters that every library takes under one name. `boostbench list` prints them."""

from typing import Any, NamedTuple


class Common(NamedTuple):
    meaning: str
    kind: type = float
    least: float = 0
    most: float = float("inf")
    default: Any = None


COMMON = {
    "rounds": Common("boosting rounds", int, 1, default=100),
    "learning_rate": Common("shrinkage", float, 1e-9, default=0.1),
    "max_depth": Common("levels in a tree; no limit if only max_leaves is given", int, 1, 64, 6),
    "max_leaves": Common("leaves in a tree; 2^depth if left out", int, 2, 2**17),
    "min_child_weight": Common("least sum of hessians in a leaf", default=1),
    "subsample": Common("share of rows for each tree", float, 1e-9, 1),
    "colsample_bytree": Common("share of columns for each tree", float, 1e-9, 1),
    "l1": Common("L1 penalty on leaves"),
    # No default of ours: with a penalty, LightGBM's serial and parallel learners differ.
    "l2": Common("L2 penalty on leaves"),
    "gamma": Common("least gain for a split"),
    "max_bin": Common("bins for a feature", int, 2, 2**16),
    # About 200 rows a bin. Every rank bins the whole sample, so more costs time on each.
    "bin_sample": Common("rows that bins are made from", int, 1, default=50_000),
    "seed": Common("for sampling rows and columns", int, 0, 2**30, default=0),
    "objective": Common(
        "squared_error, absolute_error, quantile, poisson, gamma, tweedie or lambdarank", str
    ),
    "tweedie_power": Common("from 1 to 2", float, 1, 1.999),
    "quantile": Common("which quantile", float, 1e-9, 1 - 1e-9),
    "scale_pos_weight": Common("weight of the positive class", float, 1e-9),
    "monotone": Common("{ column = 1 or -1 }", dict),
    "early_stopping": Common("rounds without gain", int, 1),
}
