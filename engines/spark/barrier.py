"""The fast path on Spark. Its partitions are rank numbers: no row passes through the JVM."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from boostbench.engines.driver.distributed import check_distributable
from boostbench.engines.job import Job
from boostbench.engines.spark import patches
from boostbench.engines.spark.user_session import is_connect
from boostbench.engines.worker import outputs, steps

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def train_model(spark: "SparkSession", job: Job) -> str:
    """Train one model in a barrier stage of `job.workers` tasks, and return its file's URI."""
    check_distributable(job)
    fit = partial(steps.run_step, steps.fit_distributed, job)
    on_each_worker(spark, fit, job.workers, barrier=True)
    return outputs.model_uri(job)


def on_each_worker(
    spark: "SparkSession", work: Callable[[int], object], workers: int, barrier: bool
) -> None:
    if is_connect(spark):
        # There is no SparkContext, and so no RDD.
        numbers = spark.range(workers, numPartitions=workers)
        numbers.mapInArrow(partial(_work_on_batches, work), "id long", barrier=barrier).collect()
        return
    ranks: Any = spark.sparkContext.parallelize(list(range(workers)), workers)
    (ranks.barrier() if barrier else ranks).mapPartitions(partial(_work, work)).collect()


def _work_on_batches(work: Callable[[int], object], batches: Iterable[Any]) -> Iterator[Any]:
    yield from _work(work, (rank for batch in batches for rank in batch["id"].to_pylist()))


def _work(work: Callable[[int], object], ranks: Iterator[int]) -> list[None]:
    for rank in ranks:
        work(rank)
    patches.forget_zip_importers()
    return []
