"""XGBoost as one rank."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import xgboost as xgb
from numpy.typing import NDArray
from xgboost.collective import CommunicatorContext
from xgboost.tracker import RabitTracker

from boostbench.datasets.prepared.reader import Matrix, Rows, query_bounds
from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.job import TrainParams
from boostbench.engines.libraries import GlobalStats, Network
from boostbench.engines.libraries.affinity import pin_to_cores
from boostbench.engines.libraries.loopback import restricted
from boostbench.engines.libraries.staged_predict import staged_predict
from boostbench.engines.libraries.xgboost.params import Schema

VERSION = xgb.__version__


class Model:
    def __init__(self, booster: xgb.Booster) -> None:
        self._booster = booster

    @property
    def trees(self) -> int:
        model = self._learner()["gradient_booster"]
        return int(model.get("gbtree", model)["gbtree_model_param"]["num_trees"])

    def predict(self, features: Matrix, offset: Matrix | None = None) -> NDArray[Any]:
        return self._booster.inplace_predict(features, base_margin=offset, validate_features=False)

    def stages(self, features: Matrix, offset: Matrix | None = None) -> Iterator[NDArray[Any]]:
        booster, types = self._booster, self._booster.feature_types
        rows = xgb.DMatrix(
            features, base_margin=offset, feature_types=types, enable_categorical=True
        )
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        return staged_predict(
            booster[:1].predict(rows, output_margin=True, validate_features=False),
            booster.num_boosted_rounds(),
            lambda a, b: booster[a:b].predict(rows, pred_leaf=True, validate_features=False),
            # A leaf keeps its output where a split keeps its threshold.
            [np.array(tree["split_conditions"]) for tree in model["trees"]],
            Schema.objectives[self._learner()["objective"]["name"]].link,
        )

    def dump(self) -> bytes:
        return bytes(self._booster.save_raw("ubj"))

    def _learner(self) -> dict[str, Any]:
        return json.loads(self._booster.save_config())["learner"]


class Trainer:
    def __init__(self, data: Prepared, recipe: TrainParams, threads: int) -> None:
        self._data = data
        self._recipe = recipe
        self._params = {**recipe.params, "nthread": threads}

    @contextmanager
    def address(self, host: str, rank: int, world: int) -> Iterator[str]:
        if rank > 0:
            yield ""
            return
        # Sorting by task keeps our ranks, and so the order of every sum.
        tracker = RabitTracker(world, host, sortby="task")
        tracker.start()
        # Asked before its thread is up, the tracker sleeps for 0.1 s.
        time.sleep(0.002)
        yield json.dumps(tracker.worker_args())
        tracker.wait_for()

    def bin(self, train: Rows, valid: Rows | None, stats: GlobalStats) -> None:
        bins = None
        if stats.sample is not train:
            if len(stats.sample) < stats.rows:
                _prepare_bin_sample(stats.sample, self._data)
            bins = self._matrix(stats.sample, None)
        self._train = self._matrix(train, bins)
        if self._data.kind.by_query and self._data.weighted and len(train) < stats.rows:
            _match_mean_weight(self._train, stats.totals[1] / stats.totals[0])
        self._valid = [] if valid is None else [(self._matrix(valid, self._train), "valid")]
        self._params = _with_base_score(self._params, self._data, stats.totals)

    def boost(self, network: Network | None) -> Model:
        with nullcontext() if network is None else _join(network, self._params["nthread"]):
            booster = xgb.train(
                self._params,
                self._train,
                self._recipe.rounds,
                evals=self._valid,
                early_stopping_rounds=self._recipe.early_stopping if self._valid else None,
                verbose_eval=False,
            )
        del self._train, self._valid
        return Model(_best(booster))

    def _matrix(self, rows: Rows, bins: xgb.DMatrix | None) -> xgb.QuantileDMatrix:
        weight, sizes = rows.weight, None
        if rows.query is not None:
            bounds = query_bounds([rows.query])
            weight, sizes = None if weight is None else weight[bounds[:-1]], np.diff(bounds)
        return xgb.QuantileDMatrix(
            rows.features,
            rows.label,
            weight=weight,
            group=sizes,
            base_margin=rows.offset,
            ref=bins,
            max_bin=self._params.get("max_bin"),
            nthread=self._params["nthread"],
            feature_types=feature_types(self._data),
            enable_categorical=True,
        )


def _match_mean_weight(shard: xgb.DMatrix, mean: float) -> None:
    """Add queries without rows, until the shard's queries have the mean weight of all queries.

    XGBoost divides the queries' weights by their mean, and each rank would take its own.
    """
    sizes, weights = shard.get_group(), shard.get_weight()
    total = weights.sum(dtype=np.float64)
    added = np.zeros(2 + max(0, math.ceil(total / mean) - len(sizes)), np.float32)
    missing = mean * (len(sizes) + len(added)) - total
    # The second makes up for the rounding of the first to single precision.
    added[0] = missing * (1 - 2**-20)
    added[1] = missing - float(added[0])
    shard.set_group(np.concatenate([np.zeros(len(added), sizes.dtype), sizes]))
    shard.set_weight(np.concatenate([added, weights]))


def _prepare_bin_sample(sample: Rows, data: Prepared) -> None:
    """Change, in place, a sample that serves only to make bins."""
    # XGBoost makes bins up to the largest code that it sees, and a sample can miss it.
    for index in data.categorical:
        sample.features[0, index] = (data.features[index].levels or 1) - 1
    # It sketches each column separately, and a sorted one in less than half the time.
    if sample.weight is None:
        sample.features.sort(axis=0)


def feature_types(data: Prepared) -> list[str] | None:
    types = ["q" if feature.levels is None else "c" for feature in data.features]
    return types if "c" in types else None


def _with_base_score(params: dict[str, Any], data: Prepared, totals: list[float]) -> dict[str, Any]:
    """Fix the start score, which XGBoost would sum over the ranks in single precision.

    XGBoost computes it, from a few weighted rows that represent all the training rows.
    """
    objective = Schema.objectives[params["objective"]]
    # An offset replaces it, and a ranking starts from 0 because each query's gradients cancel.
    if "base_score" in params or not objective.by_sums or data.has_offset or data.kind.by_query:
        return params
    if data.kind.classifies:
        label, weight = np.arange(len(totals)), totals
    else:
        # The logarithm of counts that are all 0 would make every prediction NaN.
        least = 1e-6 if objective.link == "exp" else -np.inf
        label, weight = np.array([max(totals[1] / totals[0], least)]), None
    rows = xgb.DMatrix(np.zeros((len(label), 1)), label, weight=weight, nthread=1)
    needed = ("objective", "num_class", "scale_pos_weight", "tweedie_variance_power")
    booster = xgb.Booster({k: params[k] for k in needed if k in params} | {"nthread": 1}, [rows])
    booster.update(rows, 0)
    config = json.loads(booster.save_config())["learner"]["learner_model_param"]
    return {**params, "base_score": json.loads(config["base_score"])}


@contextmanager
def _join(network: Network, threads: int) -> Iterator[None]:
    tracker, task = json.loads(network.addresses[0]), f"{network.rank:06d}"
    communicator = CommunicatorContext(**tracker, dmlc_task_id=task)
    # Each rank listens on every interface throughout the fit, and has no setting to prevent it.
    joined = restricted(communicator) if network.loopback else communicator
    # XGBoost hands each exchange to a thread of its own, thousands of times a second. By default,
    # Linux lets that thread preempt a rank that is working, while another core idles.
    with pin_to_cores(network, threads), joined:
        yield


def _best(booster: xgb.Booster) -> xgb.Booster:
    """Drop the rounds after the best one."""
    best = booster.attr("best_iteration")
    return booster if best is None else booster[: int(best) + 1]


def load(model: bytes, threads: int) -> Model:
    booster = xgb.Booster(model_file=bytearray(model))
    booster.set_param({"nthread": threads})
    return Model(booster)


def adopt(booster: Any) -> Model | None:
    if isinstance(booster, xgb.XGBModel):
        booster = booster.get_booster()
    return Model(_best(booster)) if isinstance(booster, xgb.Booster) else None
