"""A trained model's trees, in one form for every library. Parity reads its evidence from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.prepared.reader import Matrix

LEAF = -1


@dataclass(frozen=True)
class Tree:
    """Lists by node. The root is node 0, and a child comes after its parent."""

    left: list[int]
    """`LEAF` for a leaf."""
    right: list[int]
    column: list[int]
    """The feature that a node splits on, or `LEAF`."""
    cover: list[float]
    """The sum of the hessians of the training rows that reached a node."""

    @property
    def depth(self) -> int:
        depths = [0] * len(self.left)
        for node, (left, right) in enumerate(zip(self.left, self.right, strict=True)):
            if left != LEAF:
                depths[left] = depths[right] = depths[node] + 1
        return max(depths)


class Ensemble(Protocol):
    trees: list[Tree]
    learning_rate: float | None
    """None where the model does not show it."""
    categorical: set[int]
    """The columns that it treats as categories."""

    def predict(self, features: Matrix, offset: Matrix | None = None) -> NDArray[Any]: ...

    def leaves(self, features: Matrix, rounds: int) -> NDArray[np.intp]:
        """The node in which each row ends, with a column for each tree of the first rounds."""


def read(library: str, model: bytes, params: Mapping[str, Any]) -> Ensemble:
    """`params` are those that the model should have been trained with."""
    return import_module(f"{__package__}.{library}.trees").Ensemble(model, params)
