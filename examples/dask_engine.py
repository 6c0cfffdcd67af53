"""XGBoost on Dask as an engine: a local cluster, with one process for each worker."""

import dask.array as da
import numpy as np
import pyarrow.dataset
from dask.distributed import Client
from xgboost import dask as dxgb


class DaskEngine:
    def start(self, job):
        if job.library != "xgboost" or len(job.units()) > 1:
            raise ValueError("This engine trains one XGBoost model.")
        self.client = Client(
            n_workers=job.workers,
            threads_per_worker=job.threads,
            host="127.0.0.1",
            dashboard_address=None,
        )

    def fit(self, job):
        patience = job.recipes[0].early_stopping
        train = self._matrix(job, "train")
        evals = [(self._matrix(job, "valid", ref=train), "valid")] if patience else []
        booster = dxgb.train(
            self.client,
            job.params,
            train,
            job.rounds,
            evals=evals,
            early_stopping_rounds=patience,
            verbose_eval=False,
        )["booster"]
        return booster[: booster.best_iteration + 1] if patience else booster

    def predict(self, job, model):
        features = self._read(job, "test", job.data.columns)
        return dxgb.inplace_predict(self.client, model, features).compute()

    def stop(self):
        self.client.shutdown()

    def _matrix(self, job, part, **more):
        return dxgb.DaskQuantileDMatrix(
            self.client,
            self._read(job, part, job.data.columns),
            self._read(job, part, ["label"]),
            weight=self._read(job, part, ["weight"]) if job.data.weighted else None,
            feature_types=["c" if feature.levels else "q" for feature in job.data.features],
            enable_categorical=True,
            max_bin=job.params.get("max_bin"),
            **more,
        )

    def _read(self, job, part, columns):
        """An array with one chunk on each worker. Left to itself, Dask may put all on one."""
        files, workers = job.data.parts[part].files, sorted(self.client.nthreads())
        bounds = np.linspace(0, job.data.parts[part].rows, len(workers) + 1).astype(int)
        chunks = []
        for worker, start, stop in zip(workers, bounds, bounds[1:], strict=False):
            # Not pure, or Dask could reuse an earlier sample's rows.
            rows = self.client.submit(read, files, columns, start, stop, workers=worker, pure=False)
            chunks.append(da.from_delayed(rows, (stop - start, len(columns)), np.float32))
        return da.concatenate(chunks)


def read(files, columns, start, stop):
    table = pyarrow.dataset.dataset(files).take(np.arange(start, stop), columns=columns)
    return table.to_pandas().to_numpy(np.float32)
