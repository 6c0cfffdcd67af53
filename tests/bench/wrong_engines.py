"""Engines that make the mistakes which the harness has to notice."""

import numpy as np

from boostbench.engines.local import LocalEngine
from boostbench.engines.settings import Settings


class Altered(LocalEngine):
    def __init__(self, params=None, share=1.0, bin_sample=None):
        super().__init__(Settings(type="local"))
        self._params, self._share, self._bin_sample = params or {}, share, bin_sample

    def fit(self, job):
        [recipe], train = job.recipes, job.data.parts["train"]
        changes = {"params": recipe.params | self._params}
        recipe = recipe.model_copy(update=changes | {"bin_sample": self._bin_sample or 10**6})
        train = train.model_copy(update={"rows": int(train.rows * self._share)})
        data = job.data.model_copy(update={"parts": job.data.parts | {"train": train}})
        super().fit(job.model_copy(update={"recipes": [recipe], "data": data}))


class Forgetful:
    def fit(self, job):
        return None

    def predict(self, job, model):
        return np.full(job.data.parts["test"].rows - 1, 0.5)
