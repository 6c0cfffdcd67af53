"""The `spark-ml` engine: the recipes that Spark users follow today."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import import_module
from typing import Any, Protocol

from pyspark.ml import PipelineModel
from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame, SparkSession, functions

from boostbench.engines.driver import stock_recipes
from boostbench.engines.job import FitReport, Job
from boostbench.engines.libraries import library
from boostbench.engines.protocol import Engine
from boostbench.engines.settings import Scalar
from boostbench.engines.spark import session, user_session
from boostbench.engines.spark.stock import frames, grouped
from boostbench.engines.worker import outputs, steps
from boostbench.engines.worker.staging import join
from boostbench.errors import Unsupported

_WRAPPERS = {"xgboost": "xgboost", "lightgbm": "synapseml"}


class Wrapper(Protocol):
    """A module that drives one library's Spark ML estimator."""

    MASTER: str
    """On one machine, unless the suite names one."""

    def install(self, job: Job) -> Mapping[str, Scalar]:
        """Fetch what it needs, and return the Spark settings that go with it."""

    def check(self, spark: SparkSession) -> None:
        """Refuse a session that lacks what `install` asked for, as a notebook's may."""

    def params(self, job: Job, spark: SparkSession) -> dict[str, Any]: ...

    def fit(self, job: Job, rows: DataFrame) -> PipelineModel: ...

    def add_offset(self, job: Job, prediction: Column) -> Column:
        """The fitted pipeline's prediction, with each row's offset in it."""

    def dump_model(self, job: Job, fitted: Any) -> bytes:
        """In the library's own format."""

    def report(self, job: Job, spark: SparkSession, fitted: Any) -> FitReport: ...


class SparkMLEngine(Engine):
    _spark: Any = None

    def install(self, job: Job) -> None:
        session.install(self.settings)
        # Spark's default of 200 is meant for a cluster. One machine needs a few for each core.
        self._sql = {"spark.sql.shuffle.partitions": 4 * job.workers}
        self._conf: Mapping[str, Scalar]
        if job.many:
            # A few models share the idle workers' cores, which XGBoost uses only up to this.
            self._conf = {"spark.executorEnv.OMP_NUM_THREADS": job.threads_for_each_model()}
        else:
            self._sql |= frames.partition_conf(job)
            self._conf = _wrapper(job).install(job)
            master = self.settings.master or _wrapper(job).MASTER
            self.settings = self.settings.model_copy(update={"master": master})

    def start(self, job: Job) -> None:
        self._spark = session.start(self.settings, job, {**self._sql, **self._conf})
        if not job.many:
            _wrapper(job).check(self._spark)
        library(job.library)

    def rewarm(self, job: Job) -> None:
        user_session.tag_jobs(self._spark)
        ranks = self._spark.range(job.workers, numPartitions=job.workers)
        ranks.mapInPandas(partial(_preload, job.library), "id long", barrier=True).collect()

    def fit(self, job: Job) -> PipelineModel | None:
        with self._partitioned():
            rows = frames.read_training(self._spark, job)
            if job.many:
                grouped.fit(job, rows)
                return None
            return _wrapper(job).fit(job, rows)

    def predict(self, job: Job, fitted: PipelineModel | None) -> None:
        with self._partitioned():
            rows = frames.read(self._spark, job, "test")
            predicted = _transform(job, fitted, rows) if fitted else grouped.predict(job, rows)
            predicted.write.parquet(frames.hadoop_uri(join(job.staging, "predictions")))

    def report(self, job: Job, fitted: PipelineModel | None) -> FitReport:
        setup = session.describe(self._spark)
        if fitted is None:
            note = "No wrapper took part: each model is the plain library's, in `applyInPandas`."
            return stock_recipes.report(job, setup, [note])
        wrapper, last = _wrapper(job), fitted.stages[-1]
        outputs.put_models(job, 0, [(0, model := wrapper.dump_model(job, last))])
        extra = wrapper.report(job, self._spark, last)
        return FitReport(
            rows=frames.read(self._spark, job, "train").count(),
            trees={0: library(job.library).load(model, 1).trees},
            params=wrapper.params(job, self._spark),
            setup=setup | extra.setup,
            caveats=extra.caveats,
        )

    def save_extras(self, job: Job, fitted: PipelineModel | None) -> None:
        if fitted is not None:
            fitted.write().save(frames.hadoop_uri(join(job.staging, "pipeline")))

    def stop(self) -> None:
        session.stop(self.settings, self._spark)

    def _partitioned(self) -> AbstractContextManager[None]:
        """A session of our own has had these settings from its start."""
        if self.settings.uses_user_session:
            return user_session.temporary_conf(self._spark, self._sql)
        return nullcontext()


def _transform(job: Job, fitted: PipelineModel, rows: DataFrame) -> DataFrame:
    column = functions.col("prediction")
    if job.data.kind.classifies:
        probabilities = vector_to_array(functions.col("probability"))
        column = probabilities if job.data.kind.per_class else probabilities[1]
    if job.data.has_offset:
        column = _wrapper(job).add_offset(job, column)
    unit = functions.lit(0).alias("unit")
    return fitted.transform(rows).select("row", column.alias("prediction"), unit)


def _preload(name: str, batches: Any) -> Any:
    steps.preload(name, 0)
    return batches


def _wrapper(job: Job) -> Wrapper:
    if job.library not in _WRAPPERS:
        raise Unsupported(f"{job.library} has no Spark ML estimator.")
    return import_module(f"{__package__}.{_WRAPPERS[job.library]}")
