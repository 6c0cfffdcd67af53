"""Copied into a logged model to predict, and so imports nothing from boostbench."""

from typing import Any

import lightgbm
import numpy as np
from scipy.special import expit

LINKS = {
    **dict.fromkeys(["binary", "cross_entropy"], expit),
    **dict.fromkeys(["poisson", "tweedie", "gamma"], np.exp),
}


def load(content: bytes) -> Any:
    text = content.decode()
    booster = lightgbm.Booster(model_str=text)
    link = LINKS.get(text.partition("\nobjective=")[2].split(None, 1)[0], np.asarray)

    def predict(features: Any, offset: Any = None) -> Any:
        if offset is None:
            return booster.predict(features)
        # LightGBM takes an offset only in training.
        return link(booster.predict(features, raw_score=True) + offset)

    return predict
