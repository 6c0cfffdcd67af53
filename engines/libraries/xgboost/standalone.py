"""Copied into a logged model to predict, and so imports nothing from boostbench."""

from functools import partial
from typing import Any

import xgboost


def load(content: bytes) -> Any:
    booster = xgboost.Booster(model_file=bytearray(content))
    return partial(booster.inplace_predict, validate_features=False)
