"""What runs when MLflow loads a logged model.

It is copied into the model beside the encoding's code, and so imports nothing from boostbench.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ABOUT, ENCODING = "about.json", "encoding.json"

Array = NDArray[Any]


def points(file: Path) -> dict[str | None, dict[str | None, str]]:
    """Return the names of the models in a file, by grid point and group. Either may be None."""
    if file.suffix != ".zip":
        return {None: {None: file.name}}
    names: dict[str | None, dict[str | None, str]] = defaultdict(dict)
    with ZipFile(file) as archive:
        for entry in json.loads(archive.read("index.json")):
            names[entry["point"]][entry["group"]] = entry["file"]
    return dict(names)


class Predictor:
    def __init__(self, encoding: Any, file: Path, width: int, load: Callable[[bytes], Any]) -> None:
        self.encoding, self.width, self.points = encoding, width, points(file)
        if file.suffix == ".zip":
            with ZipFile(file) as archive:
                contents = {name: archive.read(name) for name in archive.namelist()}
        else:
            contents = {file.name: file.read_bytes()}
        # Of thousands of models, a request may need only one.
        self.booster = cache(lambda name: load(contents[name]))

    def predict(self, frame: pd.DataFrame, params: dict[str, Any] | None = None) -> Any:
        """Return an array as in the cell's predictions, or for a grid a column for each point."""
        frame = self._with_elements(frame) if self.encoding.vectors else frame
        inputs = self.encoding.features(frame), self.encoding.offsets(frame)
        rows = defaultdict(list)
        for row, group in enumerate(self.encoding.groups(frame) or [None] * len(frame)):
            rows[group].append(row)
        columns = {p: self._predict(*inputs, rows, names) for p, names in self.points.items()}
        if None in columns:
            return columns[None]
        return pd.DataFrame({p: column.tolist() for p, column in columns.items()}, frame.index)

    def _with_elements(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Add a column for each element of the Spark ML vectors."""
        vectors, tables = import_module(".vectors", __package__), [frame]
        for name, size in self.encoding.vectors.items():
            if name not in frame:  # all its elements were left out
                continue
            matrix = vectors.elements(vectors.from_objects(frame[name]), name, size)
            tables.append(pd.DataFrame(matrix.T, frame.index, vectors.element_names(name, size)))
        return pd.concat(tables, axis=1)

    def _predict(
        self,
        features: Array,
        offsets: Array | None,
        rows: dict[str | None, list[int]],
        names: dict[str | None, str],
    ) -> Array:
        if self.encoding.folds:
            each = (self.booster(name)(features, offsets) for name in names.values())
            return sum(each, np.zeros(1)) / len(names)
        # The rows of a group that has no model stay NaN.
        shape = (len(features), self.width) if self.width > 1 else len(features)
        predictions = np.full(shape, np.nan)
        for group in rows.keys() & names.keys():
            chosen = rows[group]
            offset = None if offsets is None else offsets[chosen]
            predictions[chosen] = self.booster(names[group])(features[chosen], offset)
        return predictions


def _load_pyfunc(path: str) -> Predictor:
    """MLflow's entry point, given the model's data folder."""
    folder = Path(path)
    about = json.loads((folder / ABOUT).read_bytes())
    encoding = import_module(".encoding", __package__).Encoding.load(folder / ENCODING)
    load = import_module(".standalone", __package__).load
    return Predictor(encoding, folder / about["file"], about["width"], load)
