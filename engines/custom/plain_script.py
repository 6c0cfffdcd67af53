"""A plain script, as the libraries' docs write it. The baseline of the `speed` suite."""

from importlib import import_module
from typing import Any

import pandas as pd

from boostbench.datasets.prepared.schema import PartName
from boostbench.engines.job import Job
from boostbench.errors import Unsupported


class PlainScript:
    """For one model on numeric columns."""

    def start(self, job: Job) -> None:
        if job.many or job.data.categorical or job.recipes[0].early_stopping:
            raise Unsupported("The script trains one model on numeric columns, for all its rounds.")
        if job.data.kind.by_query or job.data.has_offset:
            raise Unsupported("The script takes no queries and no offsets.")
        self._library = import_module(job.library)

    def fit(self, job: Job) -> Any:
        train = _read(job, "train")
        features, label = train[job.data.columns], train["label"]
        weight = train["weight"] if job.data.weighted else None
        if job.library == "xgboost":
            rows = self._library.QuantileDMatrix(
                features, label, weight=weight, max_bin=job.params.get("max_bin"), nthread=job.cores
            )
        else:
            rows = self._library.Dataset(features, label, weight=weight)
        return self._library.train(job.params | {"nthread": job.cores}, rows, job.rounds)

    def predict(self, job: Job, model: Any) -> Any:
        features = _read(job, "test")[job.data.columns]
        return (model.inplace_predict if job.library == "xgboost" else model.predict)(features)


def _read(job: Job, part: PartName) -> pd.DataFrame:
    return pd.read_parquet(job.data.parts[part].files)
