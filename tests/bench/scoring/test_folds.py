import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score

from boostbench import api
from boostbench.conformance import tables
from boostbench.scoring import jackknife, metrics
from boostbench.scoring.metrics import Predicted
from boostbench.suite.workload import prepare_workload, validation_as_test
from tests.support.measuring import first_samples, predictions

SHARED = {"n_estimators": 10, "max_depth": 3, "learning_rate": 0.1, "n_jobs": 1}
PLAIN = {
    "xgboost": xgboost.XGBClassifier(**SHARED),
    "lightgbm": lightgbm.LGBMClassifier(
        num_leaves=8, min_child_samples=1, min_child_weight=1, verbose=-1, **SHARED
    ),
}


def sales():
    return tables.shops(900)[["a", "b", "sold"]].astype({"a": "float32", "b": "float32"})


@pytest.mark.slow
@pytest.mark.parametrize("library", PLAIN)
def test_folds_give_scikit_learns_predictions_and_scores(library):
    table, params = sales(), {"rounds": 10, "max_depth": 3}
    options = {"engines": "local", "libraries": library, "workers": 1, "curves": True}
    [cell] = first_samples(data=table, target="sold", folds=4, params=params, **options).values()
    kept = predictions(cell).sort_index()
    folds = PredefinedSplit(kept.model.factorize(sort=True)[0])
    given = PLAIN[library], table[["a", "b"]], table.sold
    expected = cross_val_predict(*given, cv=folds, method="predict_proba")[:, 1]
    np.testing.assert_allclose(kept.prediction, expected, atol=1e-6)
    scores = cross_val_score(*given, cv=folds, scoring="roc_auc")
    assert [model.metrics["auc"] for model in cell.models] == pytest.approx(scores)
    assert cell.metrics["auc"] == pytest.approx(scores.mean())
    assert cell.spread["auc"] == pytest.approx(scores.std(ddof=1))
    assert cell.curves.test[-1] == pytest.approx(scores.mean(), abs=1e-4)
    assert np.mean(cell.jackknife["auc"]) == pytest.approx(scores.mean(), abs=1e-3)


def test_a_grids_winner_is_the_best_over_all_folds():
    suite = api.resolve(None, data=sales(), target="sold", folds=3, grid={"rounds": [1, 2]})
    work = prepare_workload(suite, "table", None)
    data = validation_as_test(work.data)
    job = work.outline.model_copy(update={"data": data})
    truth = [job.read("test", unit).label for unit in job.units()]
    # The first point is perfect in the first fold and the last, and wrong in the one between.
    first = [truth[0], 1 - truth[1], truth[2]]
    second = [np.where(np.arange(len(label)) % 9, label, 1 - label) for label in truth[3:]]
    assert work.scorer_of(data).score(np.concatenate(first + second)).point == "rounds=2"


def test_the_jackknife_of_folds_is_that_of_their_mean():
    label, guess = np.random.default_rng(0).normal(size=(2, 120)) * np.repeat([1, 9], 60)
    both = Predicted(label, guess, fold=np.arange(120) // 60)
    each = [jackknife.replicates(metrics.RMSE, both.take(both.fold == fold)) for fold in (0, 1)]
    assert jackknife.replicates(metrics.RMSE, both) == pytest.approx(np.mean(each, axis=0))
