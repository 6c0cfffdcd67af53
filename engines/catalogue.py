"""The built-in engines, by name. `boostbench list` prints this."""

from typing import NamedTuple


class Entry(NamedTuple):
    factory: str
    meaning: str


ENGINES = {
    "local": Entry("boostbench.engines.local:LocalEngine", "the plain library, in one process"),
    "beam": Entry(
        "boostbench.engines.beam.engine:BeamEngine",
        "a Beam pipeline whose workers read their own rows and train together",
    ),
    "spark": Entry(
        "boostbench.engines.spark.engine:SparkEngine", "the same, as a Spark barrier stage"
    ),
    "beam-rows": Entry(
        "boostbench.engines.beam.rows:BeamRowsEngine",
        "stock Beam: rows as elements, grouped, and trained in a DoFn",
    ),
    "spark-ml": Entry(
        "boostbench.engines.spark.ml:SparkMLEngine",
        "stock Spark: xgboost.spark or SynapseML in a Spark ML pipeline",
    ),
}
