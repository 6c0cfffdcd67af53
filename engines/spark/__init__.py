"""Boosting on Apache Spark."""

from boostbench.engines.spark.barrier import train_model

__all__ = ["train_model"]
