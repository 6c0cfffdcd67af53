"""Sets of rows that stay together: the queries of a ranking, and the entities of a group split."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boostbench.datasets.encoding import Floats
from boostbench.datasets.pipeline.first_pass import ColumnArrays, ScratchFile


class Entities:
    """Numbers the values of an id column of the scratch file, in the order they first appear."""

    def __init__(self, scratch: ScratchFile, key: str) -> None:
        self.key, self.name = key, scratch.keys[key].name
        self._index = pd.Index(_distinct(block[key] for _, block in scratch.blocks(key)))

    def __len__(self) -> int:
        return len(self._index)

    def of(self, block: ColumnArrays) -> NDArray[np.int64]:
        """Return each row's number, or -1 where it has no id."""
        return self._index.get_indexer(pd.Index(block[self.key].view(np.int64)))


def _distinct(blocks: Iterable[Floats]) -> NDArray[np.int64]:
    pieces, pending = [np.empty(0, np.int64)], 0
    for hashes in blocks:
        pieces.append(pd.unique(hashes[~np.isnan(hashes)].view(np.int64)))
        pending += len(pieces[-1])
        # Merged as they double, so that memory follows the ids, and time the rows.
        if pending > len(pieces[0]):
            pieces, pending = [pd.unique(np.concatenate(pieces))], 0
    return pd.unique(np.concatenate(pieces))
