"""LightGBM through SynapseML's estimators."""

import platform
import random
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import DataFrame

from boostbench.engines import stock
from boostbench.engines.job import Account, Job
from boostbench.engines.libraries.lightgbm import PORTS
from boostbench.engines.settings import Scalar
from boostbench.engines.spark import jars, session
from boostbench.engines.spark.frames import VALID, assembler, is_even
from boostbench.errors import Unavailable, Unsupported

# SynapseML runs one LightGBM worker in each executor, and `local[N]` is one executor.
MASTER = session.LOCAL_CLUSTER
# Spark brings Scala, and the rest serves SynapseML's own tests and web clients.
_UNUSED = "org.scala-lang:scala-reflect,org.scala-lang:scala-compiler,org.scalactic:scalactic_2.12"

# Those that SynapseML reads itself, for its loop or its Dataset. The rest are passed through.
_OWN_NAMES = {
    "objective": "objective",
    "boosting": "boostingType",
    "learning_rate": "learningRate",
    "num_leaves": "numLeaves",
    "max_depth": "maxDepth",
    "max_bin": "maxBin",
    "min_data_in_bin": "minDataPerBin",
    "min_data_in_leaf": "minDataInLeaf",
    "min_sum_hessian_in_leaf": "minSumHessianInLeaf",
    "max_cat_threshold": "maxCatThreshold",
    "metric": "metric",
    "seed": "seed",
}
# LightGBM's defaults, named so that those of no SynapseML release can stand in for them.
_DEFAULTS: dict[str, Any] = {
    "boosting": "gbdt",
    "learning_rate": 0.1,
    "num_leaves": 31,
    "max_depth": -1,
    "max_bin": 255,
    "min_data_in_bin": 3,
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
    "use_missing": True,
    "zero_as_missing": False,
}
# Workers exchange splits in a buffer that is too short by this many categories.
_BUFFER_SHORTFALL = 4
# A buffer of 4 KB is exchanged in another way, and then no tree grows at all.
_LONGEST_SPLIT = 450


def provision(job: Job) -> dict[str, Scalar]:
    return {"spark.jars": ",".join(jar.as_uri() for jar in fetched())}


def fetched() -> list[Path]:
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
    return jars.resolved(f"com.microsoft.azure:synapseml-lightgbm_2.12:{release}", _UNUSED)


def params(job: Job) -> dict[str, Any]:
    recipe = job.recipes[0]
    native: dict[str, Any] = _DEFAULTS | recipe.params | _against_the_crash(job)
    native.pop("num_class", None)
    if isinstance(native.get("metric"), list):
        native["metric"] = native["metric"][0]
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
        "numThreads": job.threads,
        "useBarrierExecutionMode": False,
        "timeout": job.deadline,
    }
    if job.data.weighted:
        given["weightCol"] = "weight"
    if job.data.task == "multiclass":
        given["maxNumClasses"] = max(100, len(job.data.classes))
    if stock.validates(job):
        given |= {"validationIndicatorCol": VALID, "earlyStoppingRound": recipe.early_stopping}
    return given


def fit(job: Job, rows: DataFrame) -> PipelineModel:
    if is_even(rows, job):
        return Pipeline(stages=_stages(job)).fit(rows)
    # Cached, since SynapseML goes over the rows to count them, to sample them and to train.
    rows = rows.repartition(job.workers).cache()
    try:
        return Pipeline(stages=_stages(job)).fit(rows)
    finally:
        rows.unpersist(blocking=True)


def _stages(job: Job) -> list[Any]:
    from synapse.ml.lightgbm import LightGBMClassifier, LightGBMRegressor

    estimator = LightGBMRegressor if job.data.task == "regression" else LightGBMClassifier
    # From its one default port, two runs at once would race.
    return [assembler(job), estimator(**params(job), defaultListenPort=random.choice(PORTS))]


def model(job: Job, fitted: Any) -> bytes:
    return fitted.getNativeModel().encode()


def remarks(job: Job, fitted: Any) -> Account:
    workers = re.findall(r"\[num_machines: (\d+)\]", fitted.getNativeModel())
    [release] = (jar.stem.rpartition("-")[2] for jar in fetched() if "lightgbmlib" in jar.name)
    caveats = [f"SynapseML brings its own LightGBM, {release}, and draws its own sample for bins."]
    if workers != [str(job.workers)]:
        caveats.append(f"It ran {workers[0]} LightGBM worker(s): one in each executor.")
    for name, value in _against_the_crash(job).items():
        caveats.append(f"{name} is raised to {value}, as it crashes on this many categories.")
    return Account(setup={"lightgbm": release, "lightgbm workers": workers[0]}, caveats=caveats)


def _against_the_crash(job: Job) -> dict[str, int]:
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
