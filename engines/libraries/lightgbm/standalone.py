"""Copied into a logged model to predict, and so imports nothing from boostbench."""

from typing import Any

import lightgbm


def load(content: bytes) -> Any:
    return lightgbm.Booster(model_str=content.decode()).predict
