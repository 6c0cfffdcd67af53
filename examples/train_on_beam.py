"""python train_on_beam.py TABLE.parquet TARGET STAGING"""

import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

import boostbench
from boostbench.engines.beam import TrainModel

table, target, staging = sys.argv[1:]
job = boostbench.training_job(
    table, target=target, library="lightgbm", params={"rounds": 50}, workers=2, staging=staging
)
options = PipelineOptions(
    [], runner="FnApiRunner", direct_num_workers=2, direct_running_mode="multi_processing"
)
with beam.Pipeline(options=options) as pipeline:
    pipeline | TrainModel(job) | beam.io.WriteToText(f"{staging}/model-uri", shard_name_template="")
