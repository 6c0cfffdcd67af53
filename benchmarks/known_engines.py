"""XGBoost engines whose true times relative to each other are known."""

import time

import xgboost


class Plain:
    """Grows `extra` more trees than it keeps, so the model stays the same."""

    def __init__(self, extra=0):
        self.extra = extra

    def fit(self, job):
        rows = job.read("train")
        matrix = xgboost.QuantileDMatrix(rows.features, rows.label)
        params = job.params | {"nthread": job.cores}
        return xgboost.train(params, matrix, job.rounds + self.extra)[: job.rounds]

    def predict(self, job, model):
        return model.inplace_predict(job.read("test").features)


class Sleeping(Plain):
    """Sleeps for `seconds` in all, in two parts."""

    def __init__(self, seconds):
        super().__init__()
        self.seconds = seconds

    def fit(self, job):
        time.sleep(self.seconds / 2)
        model = super().fit(job)
        time.sleep(self.seconds / 2)
        return model
