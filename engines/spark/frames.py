"""Prepared rows as Spark DataFrames."""

from pyspark.sql import DataFrame, SparkSession, functions

from boostbench.datasets.prepared import PartName
from boostbench.engines import stock
from boostbench.engines.job import Job

VALID = "valid"


def hadoop(uri: str) -> str:
    """A path or URI, as Hadoop's file systems spell it."""
    if "://" not in uri:
        return f"file://{uri}"
    return stock.plain(uri).replace("s3://", "s3a://", 1)


def read(spark: SparkSession, job: Job, part: PartName) -> DataFrame:
    columns = ["row long", "label double", *(f"{name} float" for name in job.data.columns)]
    columns += ["weight float"] * job.data.weighted + ["group int"] * bool(job.data.groups)
    # Given the schema, Spark spares a job that would look it up.
    reader = spark.read.schema(", ".join(columns))
    return reader.parquet(*map(hadoop, job.data.parts[part].files))


def training(spark: SparkSession, job: Job) -> DataFrame:
    """The training rows and, marked as such, any validation rows."""
    rows = read(spark, job, "train")
    if not stock.validates(job):
        return rows
    held = read(spark, job, "valid").withColumn(VALID, functions.lit(True))
    return rows.withColumn(VALID, functions.lit(False)).union(held)


def spread(rows: DataFrame, job: Job) -> DataFrame:
    """Give each worker an even and like share, as both wrappers' docs advise.

    Spark's own splits of a file may be empty, and in the file's order they may hold one class.
    """
    return rows.repartition(job.workers)
