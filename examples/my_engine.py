"""An engine of your own: your training code, timed and checked like the built-in ones."""

import xgboost


class MyEngine:
    def fit(self, job):
        train = job.read("train")
        kinds = ["c" if feature.levels else "q" for feature in job.data.features]
        rows = xgboost.QuantileDMatrix(
            train.features,
            train.label,
            weight=train.weight,
            feature_types=kinds,
            enable_categorical=True,
        )
        return xgboost.train(job.params | {"nthread": job.cores}, rows, job.rounds)

    def predict(self, job, model):
        return model.inplace_predict(job.read("test").features)
