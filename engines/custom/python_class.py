"""Takes in what a user's engine returns, so that it is scored and checked like ours."""

import sys
from typing import Any

import numpy as np

from boostbench.datasets.prepared.reader import PartReader
from boostbench.engines.job import FitReport, Job
from boostbench.engines.libraries import library
from boostbench.engines.worker import outputs


def stage_predictions(job: Job, predictions: Any) -> None:
    """Accept an array in the order of the test rows; for many models, a list with one for each."""
    units = job.units()
    each = predictions if job.many else [predictions]
    if len(each) != len(units):
        raise ValueError(f"predict returned {len(each)} arrays for {len(units)} models.")
    rows = PartReader(job.data, "test").column("row")
    tables = []
    for unit, values in zip(units, map(np.asarray, each), strict=True):
        span = job.span("test", unit)
        if job.data.task == "binary" and values.shape == (len(span), 2):
            values = values[:, 1]
        shape = (
            (len(span), len(job.data.classes)) if job.data.task == "multiclass" else (len(span),)
        )
        if span and values.shape != shape:
            raise ValueError(
                f"predict returned the shape {values.shape}, and {shape} was expected."
            )
        tables.append(outputs.prediction_table(rows[span.start : span.stop], values, unit.number))
    outputs.put_predictions(job, 0, tables)


def account(job: Job, model: Any) -> FitReport:
    """Where `fit` returned the library's own models, count their trees and keep them."""
    fitted = model if job.many and isinstance(model, list) else [model]
    # An engine that never imported the library cannot have returned one of its models.
    adopted = [library(job.library).adopt(one) for one in fitted if job.library in sys.modules]
    models = [one for one in adopted if one is not None]
    if len(models) != len(job.units()):
        return FitReport(caveats=["Its training rows and trees cannot be counted."])
    outputs.put_models(job, 0, [(number, one.dump()) for number, one in enumerate(models)])
    return FitReport(trees={number: one.trees for number, one in enumerate(models)})
