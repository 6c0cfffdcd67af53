"""The metrics. Each is a function of labels, predictions and the rows' weights, if any."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.tasks import TASKS, TaskName
from boostbench.errors import InputError, suggest

Array = NDArray[Any]
Function = Callable[[Array, Array, Array | None], float | None]


@dataclass(frozen=True)
class Metric:
    name: str
    function: Function
    higher_is_better: bool = False

    def __call__(
        self, label: Array, prediction: Array, weight: Array | None = None
    ) -> float | None:
        """None where it is not defined, as AUC is not for one class."""
        if weight is not None and not weight.all():
            # A class whose rows all have weight 0 is absent.
            label, prediction, weight = (part[weight > 0] for part in (label, prediction, weight))
        value = self.function(label, prediction, weight) if len(label) else None
        return float(value) if value is not None and np.isfinite(value) else None


def _by_class(
    score: Callable[[Array, Array, Array | None], float],
    label: Array,
    prediction: Array,
    weight: Array | None,
) -> float | None:
    """For several classes, the mean over those present of each against the rest."""
    present = np.flatnonzero(np.bincount(label.astype(int)))
    if len(present) < 2:
        return None
    if prediction.ndim == 1:
        return score(label == 1, prediction, weight)
    return float(np.mean([score(label == k, prediction[:, k], weight) for k in present]))


def _by_threshold(positive: Array, prediction: Array, weight: Array | None) -> tuple[Array, Array]:
    """The weight of the positive rows, and of the others, at each prediction from the highest.

    scikit-learn's checks of its input take longer than this, and each group is scored many times.
    """
    _, place = np.unique(-prediction, return_inverse=True)
    weight = np.ones(len(place)) if weight is None else weight
    return np.bincount(place, weight * positive), np.bincount(place, weight * ~positive)


def _auc(positive: Array, prediction: Array, weight: Array | None) -> float:
    true, false = _by_threshold(positive, prediction, weight)
    return (false * (true.cumsum() - true / 2)).sum() / (true.sum() * false.sum())


def _pr_auc(positive: Array, prediction: Array, weight: Array | None) -> float:
    true, false = _by_threshold(positive, prediction, weight)
    return (true * true.cumsum() / (true + false).cumsum()).sum() / true.sum()


def _logloss(label: Array, prediction: Array, weight: Array | None) -> float:
    if prediction.ndim == 1:
        of_truth = np.where(label == 1, prediction, 1 - prediction)
    else:
        of_truth = prediction[np.arange(len(label)), label.astype(int)]
    return -np.average(np.log(np.maximum(of_truth, np.finfo(float).eps)), weights=weight)


def _rmse(label: Array, prediction: Array, weight: Array | None) -> float:
    squares = np.square(prediction - perfect(label, prediction))
    return np.sqrt(np.average(squares, axis=0, weights=weight).mean())


def _mae(label: Array, prediction: Array, weight: Array | None) -> float:
    return np.average(np.abs(prediction - label), weights=weight)


def _wape(label: Array, prediction: Array, weight: Array | None) -> float | None:
    size = np.average(np.abs(label), weights=weight)
    return _mae(label, prediction, weight) / size if size else None


def _tweedie(power: float, label: Array, prediction: Array, weight: Array | None) -> float | None:
    from sklearn.metrics import mean_tweedie_deviance

    if label.min() < 0 or prediction.min() <= 0:
        return None
    return mean_tweedie_deviance(label, prediction, sample_weight=weight, power=power)


def perfect(label: Array, like: Array) -> Array:
    """The labels in the shape of these predictions."""
    return label if like.ndim == 1 else label[:, None] == np.arange(like.shape[1])


AUC = Metric("auc", partial(_by_class, _auc), higher_is_better=True)
PR_AUC = Metric("pr_auc", partial(_by_class, _pr_auc), higher_is_better=True)
LOGLOSS = Metric("logloss", _logloss)
RMSE = Metric("rmse", _rmse)
MAE = Metric("mae", _mae)
WAPE = Metric("wape", _wape)
_BY_NAME = {metric.name: metric for metric in (AUC, PR_AUC, LOGLOSS, RMSE, MAE, WAPE)}


def usual(task: TaskName) -> list[Metric]:
    """What every cell is scored by. The first decides, unless the workload names another."""
    return [_BY_NAME[name] for name in TASKS[task].metrics]


def named(name: str | None, task: TaskName, tweedie_power: float) -> Metric:
    known = TASKS[task].metrics + TASKS[task].other_metrics
    if name is not None and name not in known:
        raise InputError(f'no metric "{name}" for a {task} task. {suggest(name, known)}')
    tweedie = Metric("tweedie_deviance", partial(_tweedie, tweedie_power))
    return {**_BY_NAME, tweedie.name: tweedie}[name or known[0]]


def _users(
    function: Callable[..., float], label: Array, prediction: Array, weight: Array | None
) -> float:
    if weight is None:
        return function(label, prediction)
    return function(label, prediction, sample_weight=weight)


def users(reference: str, folder: Path, label: Array, classes: int, weighted: bool) -> Metric:
    """Import `module:function`, and find its direction by trying it on good and bad predictions."""
    truth = np.eye(classes)[label.astype(int)] if classes > 2 else label
    mean = np.broadcast_to(truth.mean(axis=0), truth.shape)
    good = 0.99 * truth + 0.01 * mean
    sys.path.insert(0, str(folder))
    try:
        function = resolve_name(reference)
        takes_weights = weighted and "sample_weight" in inspect.signature(function).parameters
        weight = np.ones(len(label)) if takes_weights else None
        shuffled = np.random.default_rng(0).permutation(good)
        call = partial(_users, function)
        best, worst = float(call(label, good, weight)), float(call(label, shuffled, weight))
    except Exception as error:
        raise InputError(f'the metric "{reference}": {type(error).__name__}: {error}') from None
    finally:
        sys.path.remove(str(folder))
    if weighted and not takes_weights:
        raise InputError(
            f'the metric "{reference}" would ignore the weights. Give the function a parameter '
            "`sample_weight`, which receives the weight of each row."
        )
    return Metric(reference, call, higher_is_better=best > worst)
