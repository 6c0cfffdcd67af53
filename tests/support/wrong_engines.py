"""Engines that make the mistakes which the harness has to notice."""

import numpy as np
from parity_variants import Variant

from boostbench.engines.local import LocalEngine
from boostbench.engines.settings import Settings


class HalfTheRows(LocalEngine):
    def __init__(self):
        super().__init__(Settings(type="local"))

    def fit(self, job):
        train = job.data.parts["train"]
        train = train.model_copy(update={"rows": train.rows // 2})
        data = job.data.model_copy(update={"parts": job.data.parts | {"train": train}})
        super().fit(job.model_copy(update={"data": data}))


class Hidden(Variant):
    """Keeps its booster where the harness does not look."""

    def fit(self, job):
        return {"booster": super().fit(job)}

    def predict(self, job, model):
        return super().predict(job, model["booster"])


class Forgetful:
    def fit(self, job):
        return None

    def predict(self, job, model):
        return np.full(job.data.parts["test"].rows - 1, 0.5)
