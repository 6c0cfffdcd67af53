"""LightGBM as one rank."""

import math
import random
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.prepared.reader import Matrix, Rows, query_bounds
from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.job import TrainParams
from boostbench.engines.libraries import GlobalStats, Network, loopback, pausing
from boostbench.engines.libraries.lightgbm.params import Schema
from boostbench.engines.libraries.staged_predict import LINKS, staged_predict

VERSION = lgb.__version__
# Below the ports that systems hand to outgoing connections, which could take ours.
PORTS = range(20_000, 32_000)


class Model:
    def __init__(self, booster: lgb.Booster, threads: int) -> None:
        self._booster = booster
        self._threads = threads

    @property
    def trees(self) -> int:
        return self._booster.num_trees()

    def predict(self, features: Matrix, offset: Matrix | None = None) -> NDArray[Any]:
        if offset is None:
            return self._predict(features)
        return LINKS[self._link](self._predict(features, raw_score=True) + offset)

    def stages(self, features: Matrix, offset: Matrix | None = None) -> Iterator[NDArray[Any]]:
        lines = [line.partition("=") for line in self._booster.model_to_string().splitlines()]
        first = self._predict(features, raw_score=True, num_iteration=1)
        return staged_predict(
            first if offset is None else first + offset,
            self._booster.current_iteration(),
            lambda a, b: self._predict(
                features, pred_leaf=True, start_iteration=a, num_iteration=b - a
            ),
            [np.array(value.split(), float) for key, _, value in lines if key == "leaf_value"],
            self._link,
        )

    def dump(self) -> bytes:
        return self._booster.model_to_string().encode()

    def _predict(self, features: Matrix, **options: Any) -> NDArray[Any]:
        return np.asarray(self._booster.predict(features, num_threads=self._threads, **options))

    @cached_property
    def _link(self) -> str:
        objective = self._booster.model_to_string(1).partition("\nobjective=")[2].split(None, 1)[0]
        return Schema.objectives[objective].link


class Trainer:
    def __init__(self, data: Prepared, recipe: TrainParams, threads: int) -> None:
        self._data = data
        self._recipe = recipe
        self._params = {**recipe.params, "num_threads": threads, "pre_partition": True}
        self._start: float | None = None

    @contextmanager
    def address(self, host: str, rank: int, world: int) -> Iterator[str]:
        # LightGBM has to bind the port itself. Holding it until then keeps other jobs off it.
        with socket.socket() as self._reserved:
            for port in random.SystemRandom().sample(PORTS, 100):
                with suppress(OSError):
                    self._reserved.bind(("", port))
                    break
            else:
                raise OSError(f"No port from {PORTS.start} to {PORTS.stop} is free.")
            yield f"{host}:{port}"

    def bin(self, train: Rows, valid: Rows | None, stats: GlobalStats) -> None:
        self._start = _start_score(self._params, self._data, stats.totals)
        if self._start is not None:
            self._params["boost_from_average"] = False
        if self._params["objective"] in ("poisson", "tweedie") and not train.label.any():
            # LightGBM refuses a rank or a group whose counts are all 0. This acts as 0.
            train.label[0] = 1e-30
        if len(train) * self._params.get("bagging_fraction", 1) < 1:
            # LightGBM fails on an empty sample, which a group of one or two rows can get.
            self._params["bagging_fraction"] = 1
        bins = None if stats.sample is train else self._dataset(stats.sample, None)
        self._train = self._dataset(train, bins)
        self._valid = [] if valid is None else [self._dataset(valid, self._train)]

    def boost(self, network: Network | None) -> Model:
        params = self._params if network is None else self._params | self._join(network)
        patience = self._recipe.early_stopping if self._valid else None
        stopping = [lgb.early_stopping(patience, True, verbose=False)] if patience else []
        with _connecting(network) as connected:
            booster = lgb.train(
                params,
                self._train,
                self._recipe.rounds,
                valid_sets=self._valid,
                callbacks=[*connected, *stopping],
                keep_training_booster=True,
            )
        # Given a machine list that it cannot use, LightGBM trains alone without a warning.
        world = len(network.addresses) if network else 1
        if network and f"[num_machines: {world}]" not in booster.model_to_string(1):
            raise RuntimeError("LightGBM did not join its peers.")
        booster.free_network()
        if self._start is not None:
            # The model has to carry the start score, and LightGBM's place for it is the first tree.
            leaves = booster.dump_model(num_iteration=1)["tree_info"][0]["num_leaves"]
            for leaf in range(leaves):
                booster.set_leaf_output(0, leaf, booster.get_leaf_output(0, leaf) + self._start)
        del self._train, self._valid
        # The text ends at the best round, and holds no training data.
        return load(booster.model_to_string().encode(), self._params["num_threads"])

    def _dataset(self, rows: Rows, bins: lgb.Dataset | None) -> lgb.Dataset:
        return lgb.Dataset(
            rows.features,
            rows.label,
            weight=rows.weight,
            group=None if rows.query is None else np.diff(query_bounds([rows.query])),
            init_score=rows.offset if self._start is None else np.full(len(rows), self._start),
            reference=bins,
            categorical_feature=self._data.categorical,
            params={**self._params, "bin_construct_sample_cnt": self._recipe.bin_sample},
        ).construct()

    def _join(self, network: Network) -> dict[str, Any]:
        self._reserved.close()
        # A rank sleeps for 0.2 s if a higher one is not listening yet, so the last starts first.
        time.sleep(0.01 * (network.rank < len(network.addresses) - 1))
        return {
            "tree_learner": "data",
            "machines": ",".join(network.addresses),
            "local_listen_port": int(network.addresses[network.rank].rpartition(":")[2]),
            "time_out": math.ceil(network.deadline / 60),
        }


@contextmanager
def _connecting(network: Network | None) -> Iterator[list[Any]]:
    """Forbid pauses until the ranks have connected. Yield the callbacks that then allow them."""
    if network is None or not network.loopback or not pausing.possible():
        yield []
        return
    ports = {int(address.rpartition(":")[2]) for address in network.addresses}
    with ExitStack() as stack:
        stack.enter_context(pausing.forbidden())

        def connected(progress: lgb.callback.CallbackEnv) -> None:
            if progress.iteration == 0:
                # The engine itself notices a rank that dies on this machine.
                loopback.clear_timeouts(ports)
                stack.close()

        connected.before_iteration = True  # type: ignore[attr-defined]
        yield [connected]


def _start_score(params: dict[str, Any], data: Prepared, totals: list[float]) -> float | None:
    """For regression, where LightGBM would take the plain mean of the ranks' own start scores."""
    objective = Schema.objectives[params["objective"]]
    if data.kind.classifies or data.kind.by_query or data.has_offset or not objective.by_sums:
        return None
    # A first tree that is rescaled or refitted cannot carry the score.
    if not Schema.has_plain_trees(params) or not params.get("boost_from_average", True):
        return None
    # Rounded, so that the order in which ranks were summed has no effect.
    mean = float(np.float32(totals[1] / totals[0]))
    return math.log(max(mean, 1e-15)) if objective.link == "exp" else mean


def load(model: bytes, threads: int) -> Model:
    return Model(lgb.Booster(model_str=model.decode()), threads)


def adopt(booster: Any) -> Model | None:
    if isinstance(booster, lgb.LGBMModel):
        booster = booster.booster_
    return load(booster.model_to_string().encode(), 1) if isinstance(booster, lgb.Booster) else None
