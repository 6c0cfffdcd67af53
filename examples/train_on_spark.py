"""python train_on_spark.py TABLE.parquet TARGET STAGING"""

import sys

from pyspark.sql import SparkSession

import boostbench
from boostbench.engines.spark import train_model

table, target, staging = sys.argv[1:]
job = boostbench.training_job(
    table, target=target, library="xgboost", params={"rounds": 50}, workers=2, staging=staging
)
spark = SparkSession.builder.master("local[2]").getOrCreate()
print(train_model(spark, job))
