"""A plain script, as the libraries' docs write it. The `speed` suite holds `local` against it."""

from importlib import import_module
from typing import Any

import pandas as pd

from boostbench.datasets.prepared import PartName
from boostbench.engines.job import Job


class PlainScript:
    """For one model on numeric columns."""

    def start(self, job: Job) -> None:
        self._library = import_module(job.library)

    def fit(self, job: Job) -> Any:
        train = _read(job, "train")
        features, label = train[job.data.columns], train["label"]
        if job.library == "xgboost":
            rows = self._library.QuantileDMatrix(features, label, nthread=job.cores)
        else:
            rows = self._library.Dataset(features, label)
        return self._library.train(job.params | {"nthread": job.cores}, rows, job.rounds)

    def predict(self, job: Job, model: Any) -> Any:
        features = _read(job, "test")[job.data.columns]
        return (model.inplace_predict if job.library == "xgboost" else model.predict)(features)


def _read(job: Job, part: PartName) -> pd.DataFrame:
    return pd.read_parquet(job.data.parts[part].files)
