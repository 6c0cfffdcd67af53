"""Boosting on Apache Beam."""

from boostbench.engines.beam.transforms import TrainModel

__all__ = ["TrainModel"]
