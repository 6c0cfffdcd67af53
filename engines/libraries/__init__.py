"""One adapter for each boosting library. An adapter knows how to be one rank."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

from numpy.typing import NDArray

from boostbench.datasets.prepared.reader import Matrix, Rows
from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.job import TrainParams

SUFFIXES = {"xgboost": ".ubj", "lightgbm": ".txt"}


@dataclass(frozen=True)
class GlobalStats:
    """What every rank knows of all the training rows."""

    rows: int
    sample: Rows
    totals: list[float]
    """Each class's weight; for regression, the sums of the weights and of the weighted labels."""


@dataclass(frozen=True)
class Network:
    rank: int
    addresses: list[str]
    deadline: float
    loopback: bool
    """Whether all ranks are on one machine."""


class Trainer(Protocol):
    """One model's training, on one rank."""

    def address(self, host: str, rank: int, world: int) -> AbstractContextManager[str]:
        """Open what peers will connect to, and say where it is."""

    def bin(self, train: Rows, valid: Rows | None, overview: GlobalStats) -> None:
        """Take the rows in. Called before the network is joined."""

    def boost(self, network: Network | None) -> "Model": ...


class Model(Protocol):
    @property
    def trees(self) -> int: ...

    def predict(self, features: Matrix) -> NDArray[Any]: ...

    def stages(self, features: Matrix) -> Iterator[NDArray[Any]]:
        """The predictions after each round."""

    def dump(self) -> bytes: ...


class Library(Protocol):
    VERSION: str

    def trainer(self, data: Prepared, recipe: TrainParams, threads: int) -> Trainer: ...

    def load(self, model: bytes, threads: int) -> Model: ...

    def adopt(self, booster: Any) -> Model | None:
        """Wrap a booster or an estimator of this library's, or return None for anything else."""


def library(name: str) -> Library:
    return import_module(f"{__name__}.{name}.adapter")
