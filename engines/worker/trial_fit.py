"""Has a library judge its own parameters, before any engine is started for nothing."""

import re

import numpy as np

from boostbench.datasets.prepared.reader import PartReader, Rows
from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.job import TrainParams
from boostbench.engines.libraries import GlobalStats, library
from boostbench.engines.libraries.native import SCHEMAS
from boostbench.engines.worker import rendezvous
from boostbench.errors import InputError

ROWS = 200


def check_params_by_training(name: str, data: Prepared, *recipes: TrainParams) -> None:
    """Train for one round on a few rows, with labels that span those of all.

    Of a grid's points, those are tried that give an objective a value which it has not had yet.
    """
    reader = PartReader(data, "train")
    rows, label = reader.read(range(min(ROWS, data.parts["train"].rows))), reader.column("label")
    rows.label[:] = np.resize([label.min(), label.max()], len(rows))
    tried: set[str] = set()
    for recipe in recipes:
        values = {repr((recipe.params["objective"], item)) for item in recipe.params.items()}
        if not values <= tried:
            _train(name, data, recipe, rows)
        tried |= values


def _train(name: str, data: Prepared, recipe: TrainParams, rows: Rows) -> None:
    trainer = library(name).trainer(data, recipe.model_copy(update={"rounds": 1}), 1)
    try:
        valid = rows if recipe.early_stopping else None
        trainer.bin(rows, valid, GlobalStats(len(rows), rows, rendezvous.totals(data, rows)))
        trainer.boost(None)
    except Exception as error:
        said = re.sub(r"^\[[\d:]+\] \S+: ", "", str(error).split("Stack trace:")[0])
        who = f"at {recipe.name}, {SCHEMAS[name].title}" if recipe.name else SCHEMAS[name].title
        raise InputError(f"{who} says: {' '.join(said.split())[:400]}") from None
