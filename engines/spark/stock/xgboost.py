"""XGBoost's own Spark ML estimators."""

from contextlib import nullcontext
from typing import Any

from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import DataFrame, SparkSession
from xgboost.spark import SparkXGBClassifier, SparkXGBRegressor

from boostbench.engines.driver import stock_recipes
from boostbench.engines.job import FitReport, Job
from boostbench.engines.libraries.xgboost import adapter
from boostbench.engines.settings import Scalar
from boostbench.engines.spark import patches
from boostbench.engines.spark.stock.frames import VALID, assembler, is_balanced

MASTER = "local"


def install(job: Job) -> dict[str, Scalar]:
    return {}


def check(spark: SparkSession) -> None:
    """It is all Python, and needs no jars."""


def params(job: Job, spark: SparkSession) -> dict[str, Any]:
    given = dict(job.params)
    if job.data.kind.classifies:
        # The classifier takes these from the labels, and rejects them as parameters.
        given = {k: v for k, v in given.items() if k not in ("objective", "num_class")}
    given |= {
        "n_estimators": job.rounds,
        "num_workers": job.workers,
        # Passing columns saves assembling a vector and taking it apart again.
        "features_col": job.data.columns,
        "feature_types": adapter.feature_types(job.data),
        "weight_col": "weight" if job.data.weighted else None,
        "verbose": False,
    }
    if stock_recipes.uses_validation(job):
        patience = job.recipes[0].early_stopping
        given |= {"early_stopping_rounds": patience, "validation_indicator_col": VALID}
        # Given columns, the wrapper fails on a batch that lacks training or validation rows.
        given["features_col"] = "features"
    return {name: value for name, value in given.items() if value is not None}


def fit(job: Job, rows: DataFrame) -> PipelineModel:
    estimator = SparkXGBClassifier if job.data.kind.classifies else SparkXGBRegressor
    shuffle = not is_balanced(rows, job)
    stage = estimator(**params(job, rows.sparkSession), force_repartition=shuffle)
    first: list[Any] = [assembler(job)] if stock_recipes.uses_validation(job) else []
    with patches.xgboost_on_loopback() if job.loopback else nullcontext():
        return Pipeline(stages=[*first, stage]).fit(rows)


def dump_model(job: Job, fitted: Any) -> bytes:
    adopted = adapter.adopt(fitted.get_booster())
    assert adopted is not None
    return adopted.dump()


def report(job: Job, spark: SparkSession, fitted: Any) -> FitReport:
    caveats = ["xgboost.spark takes no reference bins: it sketches its own from all rows."]
    if stock_recipes.uses_validation(job):
        caveats.append("Each worker evaluates a shard of the validation rows.")
    return FitReport(caveats=caveats)
