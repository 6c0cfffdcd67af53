"""LightGBM through SynapseML's estimators."""

import platform
import random
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import Column, DataFrame, SparkSession, functions

from boostbench.engines.driver import stock_recipes
from boostbench.engines.job import FitReport, Job
from boostbench.engines.libraries.lightgbm.adapter import PORTS
from boostbench.engines.libraries.lightgbm.params import Schema
from boostbench.engines.settings import Scalar
from boostbench.engines.spark import patches, session, user_session
from boostbench.engines.spark.stock import jars
from boostbench.engines.spark.stock.frames import VALID, assembler, by_query, is_balanced
from boostbench.errors import Unavailable, Unsupported

# SynapseML runs one LightGBM worker in each executor, and `local[N]` is one executor.
MASTER = session.LOCAL_CLUSTER
# Spark brings Scala, and the rest serves SynapseML's own tests and web clients.
_UNUSED = "org.scala-lang:scala-reflect,org.scala-lang:scala-compiler,org.scalactic:scalactic_2.12"
_CLASSIFIER = "com.microsoft.azure.synapse.ml.lightgbm.LightGBMClassifier"

# Those that SynapseML reads itself, for its loop or its Dataset. The rest are passed through.
_OWN_NAMES = {
    "objective": "objective",
    "boosting": "boostingType",
    "learning_rate": "learningRate",
    "num_leaves": "numLeaves",
    "max_depth": "maxDepth",
    "max_bin": "maxBin",
    "min_data_in_leaf": "minDataInLeaf",
    "min_sum_hessian_in_leaf": "minSumHessianInLeaf",
    "max_cat_threshold": "maxCatThreshold",
    "metric": "metric",
    "seed": "seed",
}
# LightGBM's defaults, given explicitly so that SynapseML's own defaults never apply.
_DEFAULTS: dict[str, Any] = {
    "boosting": "gbdt",
    "learning_rate": 0.1,
    "num_leaves": 31,
    "max_depth": -1,
    "max_bin": 255,
    "min_data_in_leaf": 20,
    "min_sum_hessian_in_leaf": 1e-3,
    "bagging_fraction": 1.0,
    "bagging_freq": 0,
    "feature_fraction": 1.0,
    "lambda_l1": 0.0,
    "lambda_l2": 0.0,
    "min_gain_to_split": 0.0,
    "max_delta_step": 0.0,
    "max_cat_threshold": 32,
    "max_cat_to_onehot": 4,
    "min_data_per_group": 100,
    "cat_l2": 10.0,
    "cat_smooth": 10.0,
    "boost_from_average": True,
}
# SynapseML passes only a few keys to its Dataset. These keep LightGBM's default, whatever is set.
# `bagging_by_query` is newer than its LightGBM.
_FIXED: dict[str, Any] = {
    "bagging_by_query": False,
    "enable_bundle": True,
    "feature_pre_filter": True,
    "forcedbins_filename": "",
    "is_enable_sparse": True,
    "max_bin_by_feature": [],
    "min_data_in_bin": 3,
    "use_missing": True,
    "zero_as_missing": False,
}
# Workers exchange splits in a buffer that is too short by this many categories.
_BUFFER_SHORTFALL = 4
# A buffer of 4 KB is exchanged in another way, and then no tree grows at all.
_LONGEST_SPLIT = 450


def install(job: Job) -> dict[str, Scalar]:
    if job.params.get("linear_tree"):
        raise Unsupported("SynapseML's Dataset keeps no raw values, which linear trees need.")
    return {"spark.jars": ",".join(jar.as_uri() for jar in fetch_jars())}


def fetch_jars() -> list[Path]:
    if platform.machine() not in ("x86_64", "AMD64"):
        raise Unsupported("SynapseML's LightGBM is built for x86-64 only.")
    try:
        release = version("synapseml")
    except PackageNotFoundError:
        raise Unavailable("SynapseML is not installed: add the extra `synapseml`.") from None
    if session.scala_version() != "2.12":
        raise Unavailable(
            "SynapseML's jars on Maven Central are for Scala 2.12, and this PySpark "
            f"has {session.scala_version()}. PySpark 3.5 with SynapseML 1.1.3 works."
        )
    return jars.resolve(f"com.microsoft.azure:synapseml-lightgbm_2.12:{release}", _UNUSED)


def describe_jars() -> str:
    return f"{len(fetch_jars())} for SynapseML"


def check(spark: SparkSession) -> None:
    if user_session.is_connect(spark):
        raise Unsupported("SynapseML's estimators need a JVM, and Spark Connect has none.")
    if not patches.has_java_class(spark, _CLASSIFIER):
        raise Unavailable(
            "This Spark session lacks SynapseML's jars, and a running one cannot take them. Start "
            "it with spark.jars.packages = "
            f'"com.microsoft.azure:synapseml-lightgbm_2.12:{version("synapseml")}".'
        )


def params(job: Job, spark: SparkSession) -> dict[str, Any]:
    recipe = job.recipes[0]
    native: dict[str, Any] = _DEFAULTS | recipe.params | _overflow_workaround(job)
    native = {k: v for k, v in native.items() if k not in _FIXED and k != "num_class"}
    threads = _threads(job, spark)
    given = {_OWN_NAMES[name]: value for name, value in native.items() if name in _OWN_NAMES}
    passed = (f"{name}={_text(value)}" for name, value in native.items() if name not in _OWN_NAMES)
    given |= {
        "passThroughArgs": " ".join(passed),
        "numIterations": recipe.rounds,
        "categoricalSlotIndexes": job.data.categorical,
        "binSampleCount": recipe.bin_sample,
        # The other modes take their bins from the first rows.
        "samplingMode": "global",
        # Left to guess, it may take a row with many zeros for sparse.
        "matrixType": "dense",
        "dataTransferMode": "streaming",
        "numTasks": job.workers,
        "numThreads": threads,
        # The size of a buffer that each thread writes to. 16 is its default.
        "maxStreamingOMPThreads": max(16, threads),
        "useBarrierExecutionMode": False,
        "timeout": job.deadline,
    }
    if job.data.weighted:
        given["weightCol"] = "weight"
    if job.data.has_offset:
        given["initScoreCol"] = "offset"
    if job.data.kind.by_query:
        given |= {"groupCol": "query", "repartitionByGroupingColumn": False}
    if job.data.kind.per_class:
        given["maxNumClasses"] = max(100, len(job.data.classes))
    if stock_recipes.uses_validation(job):
        given |= {"validationIndicatorCol": VALID, "earlyStoppingRound": recipe.early_stopping}
        if job.data.kind.by_query:
            # When streaming, it makes the validation Dataset without room for queries, and fails.
            given["dataTransferMode"] = "bulk"
    return given


def _threads(job: Job, spark: SparkSession) -> int:
    """The cell's cores, shared among SynapseML's workers: one in each executor that gets tasks."""
    return job.cores // min(patches.executor_count(spark), job.workers)


def fit(job: Job, rows: DataFrame) -> PipelineModel:
    if not job.data.kind.by_query and is_balanced(rows, job):
        return _fit_pipeline(job, rows)
    rows = by_query(rows, job) if job.data.kind.by_query else rows.repartition(job.workers)
    # Cached, since SynapseML goes over the rows to count them, to sample them and to train.
    rows = rows.cache()
    try:
        return _fit_pipeline(job, rows)
    finally:
        rows.unpersist(blocking=True)


def _fit_pipeline(job: Job, rows: DataFrame) -> PipelineModel:
    from synapse.ml.lightgbm import LightGBMClassifier, LightGBMRanker, LightGBMRegressor

    estimator = LightGBMClassifier if job.data.kind.classifies else LightGBMRegressor
    if job.data.kind.by_query:
        estimator = LightGBMRanker
    # From its one default port, two runs at once would race.
    stage = estimator(**params(job, rows.sparkSession), defaultListenPort=random.choice(PORTS))
    fitted = Pipeline(stages=[assembler(job), stage]).fit(rows)
    last: Any = fitted.stages[-1]
    # After early stopping it takes the best round's index for a count, and leaves that round out.
    last.setNumIterations(-1)
    return fitted


def add_offset(job: Job, prediction: Column) -> Column:
    """SynapseML trains from the offsets, but predicts without them."""
    link = Schema.objectives[job.params["objective"]].link
    if link == "identity":
        return prediction + functions.col("offset")
    scaled = prediction * functions.exp("offset")
    return scaled if link == "exp" else scaled / (scaled + 1 - prediction)


def dump_model(job: Job, fitted: Any) -> bytes:
    return fitted.getNativeModel().encode()


def report(job: Job, spark: SparkSession, fitted: Any) -> FitReport:
    workers = re.findall(r"\[num_machines: (\d+)\]", fitted.getNativeModel())
    [release] = (jar.stem.rpartition("-")[2] for jar in fetch_jars() if "lightgbmlib" in jar.name)
    caveats = [f"SynapseML brings its own LightGBM, {release}, and draws its own sample for bins."]
    if workers != [str(job.workers)]:
        caveats.append(
            f"It ran {workers[0]} LightGBM worker(s) of {_threads(job, spark)} thread(s): "
            "one in each executor."
        )
    if lost := [name for name, fixed in _FIXED.items() if job.params.get(name, fixed) != fixed]:
        caveats.append(f"It cannot be given {', '.join(lost)}.")
    if stock_recipes.uses_validation(job) and fitted.getBoosterBestIteration() < 0:
        caveats.append("It did not stop early, and then keeps the rounds after its best one.")
    if job.data.has_offset:
        caveats.append("Its pipeline predicts without the offset, which is added afterwards.")
    for name, value in _overflow_workaround(job).items():
        caveats.append(f"{name} is raised to {value}, as it crashes on this many categories.")
    return FitReport(setup={"lightgbm": release, "lightgbm workers": workers[0]}, caveats=caveats)


def _overflow_workaround(job: Job) -> dict[str, int]:
    """The setting with which no split can overrun that buffer, where one is needed."""
    levels = max(feature.levels or 0 for feature in job.data.features)
    # A split takes at most half of the categories.
    needed = (levels + 1) // 2 + _BUFFER_SHORTFALL
    if job.workers == 1 or needed <= (_DEFAULTS | job.params)["max_cat_threshold"]:
        return {}
    if needed <= _LONGEST_SPLIT:
        return {"max_cat_threshold": needed}
    return {"max_cat_to_onehot": levels + 1}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
