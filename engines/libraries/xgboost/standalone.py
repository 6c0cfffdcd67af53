"""Copied into a logged model to predict, and so imports nothing from boostbench."""

from typing import Any

import xgboost


def load(content: bytes) -> Any:
    booster = xgboost.Booster(model_file=bytearray(content))

    def predict(features: Any, offset: Any = None) -> Any:
        return booster.inplace_predict(features, base_margin=offset, validate_features=False)

    return predict
