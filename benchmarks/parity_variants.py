"""A plain training script as an engine, with options that change it rightly or wrongly."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import xgboost

from boostbench import Job


@dataclass
class Variant:
    bin_share: float = 1
    """The share of the training rows that the bins are made from."""
    shuffle: bool = False
    seed: int = 0
    row_share: float = 1
    zeroed: int | None = None
    """Which of the columns that the honest model uses is zeroed, counted around from the first."""
    weights: bool = True
    categories: bool = True
    round_share: float = 1
    rate_factor: float = 1
    levels: int = 0
    ruined: int | None = None
    """The group whose labels are shuffled."""

    def fit(self, job: Job) -> Any:
        self._column = None
        if self.zeroed is not None:
            used = _used_columns(self._train(job, job.units()[0]))
            self._column = used[self.zeroed % len(used)]
        models = [self._train(job, unit) for unit in job.units()]
        return models if job.many else models[0]

    def predict(self, job: Job, model: Any) -> Any:
        each = []
        for unit, one in zip(job.units(), model if job.many else [model], strict=True):
            predict = one.inplace_predict if job.library == "xgboost" else one.predict
            each.append(predict(self._features(job.read("test", unit).features)))
        return each if job.many else each[0]

    def _features(self, features: Any) -> Any:
        if self._column is not None:
            features[:, self._column] = 0
        return features

    def _train(self, job: Job, unit: Any) -> Any:
        random, rows = np.random.default_rng(self.seed + 1000), job.read("train", unit)
        kept = random.permutation(len(rows))[: round(len(rows) * self.row_share)]
        rows = rows.take(kept if self.shuffle else np.sort(kept))
        features, weight = self._features(rows.features), rows.weight if self.weights else None
        label = random.permutation(rows.label) if unit.number == self.ruined else rows.label
        params = unit.recipe.params | {"nthread": 1}
        params["seed"] += self.seed
        params["learning_rate"] *= self.rate_factor
        params["max_depth"] += self.levels
        rounds = round(unit.recipe.rounds * self.round_share)
        sample = random.random(len(rows)) < self.bin_share
        categorical = job.data.categorical if self.categories else []
        if job.library == "lightgbm":
            params["bin_construct_sample_cnt"] = int(sample.sum())
            data = lightgbm.Dataset(features, label, weight=weight, categorical_feature=categorical)
            return lightgbm.train(params, data, rounds)
        types = ["c" if column in categorical else "q" for column in range(features.shape[1])]
        how = {"feature_types": types, "enable_categorical": True, "nthread": 1}
        # XGBoost refuses a category beyond the largest that the bins were made from.
        sample[[np.nanargmax(features[:, column]) for column in categorical]] = True
        bins = xgboost.QuantileDMatrix(features[sample], **how) if self.bin_share < 1 else None
        matrix = xgboost.QuantileDMatrix(features, label, weight=weight, ref=bins, **how)
        return xgboost.train(params, matrix, rounds)


def _used_columns(model: Any) -> list[int]:
    if isinstance(model, lightgbm.Booster):
        return np.flatnonzero(model.feature_importance()).tolist()
    return sorted(int(name[1:]) for name in model.get_score())
