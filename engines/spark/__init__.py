"""Boosting on Apache Spark."""

from boostbench.engines.spark.stages import train_model

__all__ = ["train_model"]
