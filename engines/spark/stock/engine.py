"""The `spark-ml` engine: the recipes that Spark users follow today."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import import_module
from typing import Any, Protocol

from pyspark.ml import PipelineModel
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession, functions

from boostbench.engines.driver import single_node
from boostbench.engines.job import FitReport, Job
from boostbench.engines.libraries import library
from boostbench.engines.settings import Scalar, Settings
from boostbench.engines.spark import session, user_session
from boostbench.engines.spark.stock import frames, grouped
from boostbench.engines.worker import outputs, steps
from boostbench.engines.worker.staging import join


class Wrapper(Protocol):
    """A library's Spark ML estimator. These are the one place that knows engine and library."""

    MASTER: str
    """On one machine, unless the suite names one."""

    def provision(self, job: Job) -> Mapping[str, Scalar]:
        """Fetch what it needs, and return the Spark settings that go with it."""

    def check(self, spark: SparkSession) -> None:
        """Refuse a session that lacks what `provision` asked for, as a notebook's may."""

    def params(self, job: Job, spark: SparkSession) -> dict[str, Any]: ...

    def fit(self, job: Job, rows: DataFrame) -> PipelineModel: ...

    def model(self, job: Job, fitted: Any) -> bytes:
        """In the library's own format."""

    def remarks(self, job: Job, spark: SparkSession, fitted: Any) -> FitReport: ...


class SparkMLEngine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def provision(self, job: Job) -> None:
        session.provide(self._settings)
        # Spark's 200 are meant for a cluster, and a few for each core for one machine.
        self._sql = {"spark.sql.shuffle.partitions": 4 * job.workers}
        self._conf: Mapping[str, Scalar]
        if job.many:
            # A few models share the idle workers' cores, which XGBoost uses only up to this.
            self._conf = {"spark.executorEnv.OMP_NUM_THREADS": job.threads_for_each_model()}
        else:
            self._sql |= frames.one_split_each(job)
            self._conf = _wrapper(job).provision(job)
            master = self._settings.master or _wrapper(job).MASTER
            self._settings = self._settings.model_copy(update={"master": master})

    def start(self, job: Job) -> None:
        self._spark = session.start(self._settings, job, {**self._sql, **self._conf})
        if not job.many:
            _wrapper(job).check(self._spark)
        library(job.library)

    def rouse(self, job: Job) -> None:
        session.mark(self._settings, self._spark)
        ranks = self._spark.range(job.workers, numPartitions=job.workers)
        ranks.mapInPandas(partial(_warm, job.library), "id long", barrier=True).collect()

    def fit(self, job: Job) -> PipelineModel | None:
        with self._partitioned():
            rows = frames.training(self._spark, job)
            if job.many:
                grouped.fit(job, rows)
                return None
            return _wrapper(job).fit(job, rows)

    def predict(self, job: Job, fitted: PipelineModel | None) -> None:
        with self._partitioned():
            self._predict(job, fitted)

    def _partitioned(self) -> AbstractContextManager[None]:
        """A session of our own has had these settings from its start."""
        if self._settings.borrows:
            return user_session.configured(self._spark, self._sql)
        return nullcontext()

    def _predict(self, job: Job, fitted: PipelineModel | None) -> None:
        rows = frames.read(self._spark, job, "test")
        if fitted is None:
            predicted = grouped.predict(job, rows)
        else:
            column = functions.col("prediction")
            if job.data.task != "regression":
                column = vector_to_array(functions.col("probability"))
            column = column[1] if job.data.task == "binary" else column
            predicted = fitted.transform(rows).select(
                "row", column.alias("prediction"), functions.lit(0).alias("unit")
            )
        predicted.write.parquet(frames.hadoop(join(job.staging, "predictions")))

    def account(self, job: Job, fitted: PipelineModel | None) -> FitReport:
        setup = session.described(self._spark)
        if fitted is None:
            said = "No wrapper took part: each model is the plain library's, in `applyInPandas`."
            return single_node.account(job, setup, [said])
        wrapper, last = _wrapper(job), fitted.stages[-1]
        outputs.put_models(job, 0, [(0, model := wrapper.model(job, last))])
        remarks = wrapper.remarks(job, self._spark, last)
        return FitReport(
            rows=frames.read(self._spark, job, "train").count(),
            trees={0: library(job.library).load(model, 1).trees},
            params=wrapper.params(job, self._spark),
            setup=setup | remarks.setup,
            caveats=remarks.caveats,
        )

    def keep(self, job: Job, fitted: PipelineModel | None) -> None:
        if fitted is not None:
            fitted.write().save(frames.hadoop(join(job.staging, "pipeline")))

    def stop(self) -> None:
        session.stop(self._settings, self._spark)


def _warm(name: str, batches: Any) -> Any:
    steps.preload(name, 0)
    return batches


def _wrapper(job: Job) -> Wrapper:
    name = {"xgboost": "xgboost", "lightgbm": "synapseml"}[job.library]
    return import_module(f"{__package__}.{name}")
