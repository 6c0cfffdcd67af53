"""Prepared rows as Spark DataFrames."""

from pyspark.ml.feature import VectorAssembler
from pyspark.sql import DataFrame, SparkSession, functions

from boostbench.datasets.prepared.reader import PartReader
from boostbench.datasets.prepared.schema import PartName
from boostbench.engines.driver import single_node
from boostbench.engines.job import Job

VALID = "valid"


def hadoop(uri: str) -> str:
    """A path or URI, as Hadoop's file systems spell it."""
    if "://" not in uri:
        return f"file://{uri}"
    return single_node.plain(uri).replace("s3://", "s3a://", 1)


def read(spark: SparkSession, job: Job, part: PartName) -> DataFrame:
    columns = ["row long", "label double", *(f"{name} float" for name in job.data.columns)]
    columns += ["weight float"] * job.data.weighted + ["group int"] * bool(job.data.groups)
    # Given the schema, Spark spares a job that would look it up.
    reader = spark.read.schema(", ".join(columns))
    return reader.parquet(*map(hadoop, job.data.parts[part].files))


def training(spark: SparkSession, job: Job) -> DataFrame:
    """The training rows and, marked as such, any validation rows."""
    rows = read(spark, job, "train")
    if not single_node.validates(job):
        return rows
    held = read(spark, job, "valid").withColumn(VALID, functions.lit(True))
    return rows.withColumn(VALID, functions.lit(False)).union(held)


def assembler(job: Job) -> VectorAssembler:
    return VectorAssembler(inputCols=job.data.columns, outputCol="features", handleInvalid="keep")


def one_split_each(job: Job) -> dict[str, int]:
    """Settings with which Spark reads a part as one partition for each worker."""
    return {
        "spark.sql.files.minPartitionNum": job.workers,
        "spark.sql.files.maxPartitionBytes": 2**40,
        "spark.sql.files.openCostInBytes": 1024,
    }


def is_even(rows: DataFrame, job: Job) -> bool:
    """Whether the workers can take the partitions as they are read, which spares a shuffle.

    Spark splits between row groups, so with few of them a partition may be short or empty.
    """
    enough = PartReader(job.data, "train").row_groups >= 4 * job.workers
    return enough and not single_node.validates(job) and rows.rdd.getNumPartitions() == job.workers
