"""The trees of a LightGBM model."""

import re
from collections.abc import Mapping
from typing import Any

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.prepared.reader import Matrix
from boostbench.engines.libraries.lightgbm.params import Schema
from boostbench.engines.libraries.staged_predict import LINKS
from boostbench.engines.libraries.trees import LEAF, Tree


class Ensemble:
    def __init__(self, model: bytes, params: Mapping[str, Any]) -> None:
        text = model.decode()
        self._booster = lgb.Booster(model_str=text)
        self._link = LINKS[Schema.objectives[params["objective"]].link]
        self.trees = [_tree(block) for block in text.split("\nTree=")[1:]]
        # A numeric column is described by its range, a category by its levels.
        infos = text.partition("\nfeature_infos=")[2].partition("\n")[0].split()
        self.categorical = {column for column, info in enumerate(infos) if info[0] not in "[n"}
        rate = re.search(r"^\[learning_rate: (.+)\]$", text, re.MULTILINE)
        self.learning_rate = float(rate[1]) if rate else None

    def predict(self, features: Matrix, offset: Matrix | None = None) -> NDArray[Any]:
        if offset is None:
            return np.asarray(self._booster.predict(features))
        return self._link(np.asarray(self._booster.predict(features, raw_score=True)) + offset)

    def leaves(self, features: Matrix, rounds: int) -> NDArray[np.intp]:
        leaves = np.asarray(self._booster.predict(features, pred_leaf=True, num_iteration=rounds))
        splits = [len(tree.left) // 2 for tree in self.trees[: leaves.shape[1]]]
        return leaves.astype(np.intp) + splits


def _tree(block: str) -> Tree:
    """LightGBM numbers splits and leaves separately. Here the leaves follow the splits."""
    fields = dict(line.partition("=")[::2] for line in block.partition("\n\n")[0].splitlines())
    columns = [int(word) for word in fields["split_feature"].split()]
    splits, leaves = len(columns), [LEAF] * (len(columns) + 1)
    left, right = (
        [child if child >= 0 else splits + ~child for child in map(int, fields[side].split())]
        for side in ("left_child", "right_child")
    )
    # A tree without a split records no cover, and old releases record none for the root.
    cover = [0.0] * splits + [float(word) for word in fields["leaf_weight"].split() or ["0"]]
    for node in reversed(range(splits)):
        cover[node] = cover[left[node]] + cover[right[node]]
    return Tree(left + leaves, right + leaves, columns + leaves, cover)
