"""The trees of an XGBoost model."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xgboost as xgb
from numpy.typing import NDArray

from boostbench.datasets.prepared.reader import Matrix
from boostbench.engines.libraries.trees import LEAF, Tree

# Enough for hundreds of estimates of the learning rate.
RATE_TREES = 50


class Ensemble:
    def __init__(self, model: bytes, params: Mapping[str, Any]) -> None:
        self._booster = xgb.Booster(model_file=bytearray(model))
        booster = json.loads(self._booster.save_raw("json"))["learner"]["gradient_booster"]
        trees = booster.get("gbtree", booster)["model"]["trees"]
        self.trees = [_tree(tree) for tree in trees]
        types = self._booster.feature_types or []
        self.categorical = {column for column, kind in enumerate(types) if kind == "c"}
        self.learning_rate = _learning_rate(trees[:RATE_TREES], float(params.get("reg_lambda", 1)))

    def predict(self, features: Matrix, offset: Matrix | None = None) -> NDArray[Any]:
        return self._booster.inplace_predict(features, base_margin=offset, validate_features=False)

    def leaves(self, features: Matrix, rounds: int) -> NDArray[np.intp]:
        types = self._booster.feature_types
        rows = xgb.DMatrix(features, feature_types=types, enable_categorical=True)
        first = self._booster[: min(rounds, self._booster.num_boosted_rounds())]
        leaves = first.predict(rows, pred_leaf=True, validate_features=False)
        return leaves.reshape(len(features), -1).astype(np.intp)


def _tree(tree: dict[str, Any]) -> Tree:
    left = tree["left_children"]
    columns = np.where(np.equal(left, LEAF), LEAF, tree["split_indices"]).tolist()
    return Tree(left, tree["right_children"], columns, tree["sum_hessian"])


def _learning_rate(trees: list[dict[str, Any]], l2: float) -> float | None:
    """The value that a quarter of the splits agree on. The file does not hold the rate itself."""
    rates = [float(f"{rate:.3g}") for tree in trees for rate in _rates(tree, l2)]
    if not rates:
        return None
    [(rate, count)] = Counter(rates).most_common(1)
    return rate if count >= max(len(rates) / 4, min(len(rates), 2)) else None


def _rates(tree: dict[str, Any], l2: float) -> Iterator[float]:
    """Solve each split into two leaves for the rate: it scales the leaves, but not the gain.

    A leaf that was clipped by a constraint, or refitted to a quantile, gives an outlier.
    """
    left, right = tree["left_children"], tree["right_children"]

    def score(node: int, outputs: list[float]) -> float:
        return outputs[node] ** 2 * (tree["sum_hessian"][node] + l2)

    for node, children in enumerate(zip(left, right, strict=True)):
        if left[node] != LEAF and all(left[child] == LEAF for child in children):
            # A leaf keeps its output where a split keeps its threshold.
            scaled = sum(score(child, tree["split_conditions"]) for child in children)
            yield (scaled / (tree["loss_changes"][node] + score(node, tree["base_weights"]))) ** 0.5
