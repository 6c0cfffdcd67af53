"""Many models in stock Spark: the plain library inside `applyInPandas`."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, functions

from boostbench.datasets.prepared.reader import Rows
from boostbench.engines.driver import stock_recipes
from boostbench.engines.job import Job, ModelSpec
from boostbench.engines.libraries import library
from boostbench.engines.spark.stock.frames import VALID
from boostbench.engines.worker import outputs

Units = dict[int | None, list[ModelSpec]]


def fit(job: Job, rows: DataFrame) -> None:
    train = partial(_train, job, stock_recipes.by_group(job), job.threads_for_each_model())
    _by_model(job, rows).applyInPandas(lambda frame: train(frame), "unit int").collect()


def predict(job: Job, rows: DataFrame) -> DataFrame:
    kind = "array<double>" if job.data.kind.per_class else "double"
    run = partial(_predict, job, stock_recipes.by_group(job))
    schema = f"row long, prediction {kind}, unit int"
    return _by_model(job, rows).applyInPandas(lambda frame: run(frame), schema)


def _by_model(job: Job, rows: DataFrame) -> Any:
    points = functions.sequence(functions.lit(0), functions.lit(len(job.recipes) - 1))
    keys = ["point", "group"] if job.data.groups else ["point"]
    # With the count named, Spark does not merge small partitions into one task.
    partitions = int(str(rows.sparkSession.conf.get("spark.sql.shuffle.partitions")))
    keyed = rows.withColumn("point", functions.explode(points))
    return keyed.repartition(partitions, *keys).groupBy(*keys)


def _unpack(job: Job, units: Units, frame: pd.DataFrame) -> tuple[ModelSpec, Rows]:
    group = int(frame["group"].iloc[0]) if job.data.groups else None
    others = {name: frame[name] for name in ("row", "label", *stock_recipes.optional_columns(job))}
    rows = stock_recipes.to_rows(frame[job.data.columns], others)
    return units[group][int(frame["point"].iloc[0])], rows


def _train(job: Job, units: Units, threads: int, frame: pd.DataFrame) -> pd.DataFrame:
    unit, rows = _unpack(job, units, frame)
    stock_recipes.train(job, unit, rows, frame.get(VALID, np.zeros(len(rows))), threads)
    return pd.DataFrame({"unit": [unit.number]})


def _predict(job: Job, units: Units, frame: pd.DataFrame) -> pd.DataFrame:
    unit, rows = _unpack(job, units, frame)
    [(_, content)] = outputs.get_models(job, unit.number)
    model = library(job.library).load(content, job.threads)
    predictions = model.predict(rows.features, rows.offset)
    return outputs.prediction_table(rows.row, predictions, unit.number).to_pandas()
