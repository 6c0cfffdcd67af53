"""The built-in engines, by name. `boostbench list` prints this."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from boostbench.engines.job import Job


class Entry(NamedTuple):
    factory: str
    meaning: str
    most_threads: "Callable[[Job], int]"
    """In any one of its processes."""


ENGINES = {
    "local": Entry(
        "boostbench.engines.local:LocalEngine",
        "the plain library, in one process",
        lambda job: job.cores,
    ),
    "beam": Entry(
        "boostbench.engines.beam.engine:BeamEngine",
        "a Beam pipeline whose workers read their own rows and train together",
        lambda job: job.threads,
    ),
    "spark": Entry(
        "boostbench.engines.spark.engine:SparkEngine",
        "the same, as a Spark barrier stage",
        lambda job: job.threads,
    ),
    "beam-rows": Entry(
        "boostbench.engines.beam.stock:BeamRowsEngine",
        "stock Beam: rows as elements, grouped, and trained in a DoFn",
        lambda job: job.threads_for_each_model(),
    ),
    "spark-ml": Entry(
        "boostbench.engines.spark.stock.engine:SparkMLEngine",
        "stock Spark: xgboost.spark or SynapseML in a Spark ML pipeline",
        lambda job: job.threads_for_each_model() if job.many else job.threads,
    ),
}
