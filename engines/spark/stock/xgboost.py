"""XGBoost's own Spark ML estimators."""

from contextlib import nullcontext
from typing import Any

from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import DataFrame, SparkSession
from xgboost.spark import SparkXGBClassifier, SparkXGBRegressor

from boostbench.engines.driver import single_node
from boostbench.engines.job import FitReport, Job
from boostbench.engines.libraries.xgboost import adapter
from boostbench.engines.settings import Scalar
from boostbench.engines.spark.stock.frames import VALID, assembler, is_even
from boostbench.engines.spark.stock.xgboost_ports import on_loopback

MASTER = "local"


def provision(job: Job) -> dict[str, Scalar]:
    return {}


def check(spark: SparkSession) -> None:
    """It is all Python, and needs no jars."""


def params(job: Job, spark: SparkSession) -> dict[str, Any]:
    given = dict(job.params)
    if job.data.task != "regression":
        # The classifier takes these from the labels, and refuses to be told.
        given = {k: v for k, v in given.items() if k not in ("objective", "num_class")}
    given |= {
        "n_estimators": job.rounds,
        "num_workers": job.workers,
        # Columns as they are spare assembling a vector and taking it apart again.
        "features_col": job.data.columns,
        "feature_types": adapter.feature_types(job.data),
        "weight_col": "weight" if job.data.weighted else None,
        "verbose": False,
    }
    if single_node.validates(job):
        patience = job.recipes[0].early_stopping
        given |= {"early_stopping_rounds": patience, "validation_indicator_col": VALID}
        # Given columns, the wrapper fails on a batch that lacks training or validation rows.
        given["features_col"] = "features"
    return {name: value for name, value in given.items() if value is not None}


def fit(job: Job, rows: DataFrame) -> PipelineModel:
    estimator = SparkXGBRegressor if job.data.task == "regression" else SparkXGBClassifier
    stage = estimator(**params(job, rows.sparkSession), force_repartition=not is_even(rows, job))
    first: list[Any] = [assembler(job)] if single_node.validates(job) else []
    with on_loopback() if job.loopback else nullcontext():
        return Pipeline(stages=[*first, stage]).fit(rows)


def model(job: Job, fitted: Any) -> bytes:
    adopted = adapter.adopt(fitted.get_booster())
    assert adopted is not None
    return adopted.dump()


def remarks(job: Job, spark: SparkSession, fitted: Any) -> FitReport:
    caveats = ["xgboost.spark takes no reference bins: it sketches its own from all rows."]
    if single_node.validates(job):
        caveats.append("Each worker judges a share of the validation rows.")
    return FitReport(caveats=caveats)
