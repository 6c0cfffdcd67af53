"""The metrics. Each is a function of labels and predictions, and weighs all rows alike."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.prepared import Task
from boostbench.errors import InputError, suggest

Array = NDArray[Any]
Function = Callable[[Array, Array], float | None]


@dataclass(frozen=True)
class Metric:
    name: str
    function: Function
    higher_is_better: bool = False

    def __call__(self, label: Array, prediction: Array) -> float | None:
        """None where it is not defined, as AUC is not for one class."""
        value = self.function(label, prediction) if len(label) else None
        return float(value) if value is not None and np.isfinite(value) else None


def _by_class(score: str, label: Array, prediction: Array) -> float | None:
    """For several classes, the mean over those present of each against the rest."""
    import sklearn.metrics

    present, function = np.unique(label).astype(int), getattr(sklearn.metrics, score)
    if len(present) < 2:
        return None
    if prediction.ndim == 1:
        return function(label, prediction)
    return float(np.mean([function(label == k, prediction[:, k]) for k in present]))


def _logloss(label: Array, prediction: Array) -> float:
    if prediction.ndim == 1:
        of_truth = np.where(label == 1, prediction, 1 - prediction)
    else:
        of_truth = prediction[np.arange(len(label)), label.astype(int)]
    return -np.log(np.maximum(of_truth, np.finfo(float).eps)).mean()


def _rmse(label: Array, prediction: Array) -> float:
    truth = label if prediction.ndim == 1 else label[:, None] == np.arange(prediction.shape[1])
    return np.sqrt(np.square(prediction - truth).mean())


def _wape(label: Array, prediction: Array) -> float | None:
    return np.abs(prediction - label).sum() / total if (total := np.abs(label).sum()) else None


def _tweedie(power: float, label: Array, prediction: Array) -> float | None:
    from sklearn.metrics import mean_tweedie_deviance

    defined = label.min() >= 0 and prediction.min() > 0
    return mean_tweedie_deviance(label, prediction, power=power) if defined else None


AUC = Metric("auc", partial(_by_class, "roc_auc_score"), higher_is_better=True)
PR_AUC = Metric("pr_auc", partial(_by_class, "average_precision_score"), higher_is_better=True)
LOGLOSS = Metric("logloss", _logloss)
RMSE = Metric("rmse", _rmse)
MAE = Metric("mae", lambda label, prediction: np.abs(prediction - label).mean())
WAPE = Metric("wape", _wape)


def usual(task: Task) -> list[Metric]:
    """What every cell is scored by. The first decides, unless the workload names another."""
    return [RMSE, MAE, WAPE] if task == "regression" else [AUC, LOGLOSS, RMSE]


def named(name: str | None, task: Task, tweedie_power: float) -> Metric:
    further = Metric("tweedie_deviance", partial(_tweedie, tweedie_power))
    known = {m.name: m for m in [*usual(task), further if task == "regression" else PR_AUC]}
    if name is not None and name not in known:
        raise InputError(f'no metric "{name}" for a {task} task. {suggest(name, known)}')
    return known[name or next(iter(known))]


def users(reference: str, folder: Path, label: Array, classes: int) -> Metric:
    """Import `module:function`, and find its direction by trying it on good and bad predictions."""
    truth = np.eye(classes)[label.astype(int)] if classes > 2 else label
    mean = np.broadcast_to(truth.mean(axis=0), truth.shape)
    good = 0.99 * truth + 0.01 * mean
    sys.path.insert(0, str(folder))
    try:
        function = resolve_name(reference)
        shuffled = np.random.default_rng(0).permutation(good)
        best, worst = float(function(label, good)), float(function(label, shuffled))
    except Exception as error:
        raise InputError(f'the metric "{reference}": {type(error).__name__}: {error}') from None
    finally:
        sys.path.remove(str(folder))
    return Metric(reference, function, higher_is_better=best > worst)
