"""The main metric follows the objective, and early stopping follows that metric."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as theirs

from boostbench import api
from boostbench.conformance import tables
from boostbench.errors import InputError
from boostbench.scoring import metrics
from boostbench.suite.workload import prepare_workload
from tests.support.ranks import train


def ready(**workload):
    table = tables.policies(1_500)
    table["claims"] += 0.1
    return prepare_workload(
        api.resolve(None, data=table, target="claims", **workload), "table", None
    )


@settings(max_examples=20)
@given(st.integers(0, 1_000), st.floats(0.01, 0.99))
def test_losses_are_scikit_learns(seed, share):
    random = np.random.default_rng(seed)
    amount, guess, weight = random.lognormal(size=(3, 50))
    count = random.poisson(1, 50).astype(float)
    for name, label, function in [
        ("poisson_deviance", count, theirs.mean_poisson_deviance),
        ("gamma_deviance", amount, theirs.mean_gamma_deviance),
        ("tweedie_deviance", count, partial(theirs.mean_tweedie_deviance, power=1 + share)),
        ("pinball", amount, partial(theirs.mean_pinball_loss, alpha=share)),
    ]:
        ours = metrics.named(name, "regression", 1 + share, share)(label, guess, weight)
        assert ours == pytest.approx(function(label, guess, sample_weight=weight))
    assert metrics.COVERAGE(amount, guess, weight) == pytest.approx(
        weight[amount <= guess].sum() / weight.sum()
    )


@pytest.mark.parametrize(
    ("params", "name"),
    [
        ({"objective": "poisson"}, "poisson_deviance"),
        ({"objective": "tweedie", "tweedie_power": 1.2}, "tweedie_deviance"),
        ({"objective": "gamma"}, "gamma_deviance"),
        ({"objective": "quantile", "quantile": 0.9}, "pinball"),
        ({"objective": "absolute_error"}, "mae"),
        ({"objective": "squared_error"}, "rmse"),
    ],
)
def test_training_stops_at_the_best_round_of_the_objectives_metric(params, name):
    params = {"rounds": 30, "max_depth": 3, "learning_rate": 0.5, **params}
    work = ready(params=params | {"early_stopping": 30}, split={"valid": 0.2})
    assert work.record().metric == name
    assert work.metric.parameter == params.get("quantile", params.get("tweedie_power"))
    valid = work.outline.read("valid")
    for library, [recipe] in work.recipes.items():
        stopped, whole = (
            train(
                work.outline.model_copy(
                    update={"library": library, "recipes": [one], "staging": "s"}
                )
            )
            for one in (recipe, recipe.model_copy(update={"early_stopping": None}))
        )
        curve = [work.metric(valid.label, stage) for stage in whole.stages(valid.features)]
        assert stopped.trees == np.argmin(curve) + 1


@pytest.mark.parametrize(
    ("workload", "name"),
    [
        ({"params": {"objective": "poisson"}, "metric": "wape"}, "wape"),
        ({"grid": {"objective": ["poisson", "gamma"]}}, "rmse"),
        ({"xgboost": {"objective": "count:poisson"}}, "rmse"),
        ({"xgboost": {"objective": "count:poisson"}, "libraries": "xgboost"}, "poisson_deviance"),
        ({"params": {"objective": "quantile"}, "lightgbm": {"alpha": 0.8}}, "rmse"),
    ],
)
def test_the_objective_decides_only_if_all_models_share_it(workload, name):
    assert ready(**workload).metric.name == name


def test_each_point_of_a_grid_is_scored_at_its_own_quantile():
    work = ready(params={"objective": "quantile"}, grid={"quantile": [0.1, 0.9]})
    label = work.outline.read("test").label
    guess = np.full(len(label), 1.5)
    models = work.scorer.each_model(np.tile(guess, 2), {}, "quantile=0.1")
    for model, quantile in zip(models, [0.1, 0.9], strict=True):
        expected = theirs.mean_pinball_loss(label, guess, alpha=quantile)
        assert model.metrics["pinball"] == pytest.approx(expected, rel=1e-6)
        assert model.metrics["coverage"] == pytest.approx((label <= 1.5).mean())


def test_pinball_needs_a_quantile():
    with pytest.raises(InputError, match='needs objective = "quantile"'):
        ready(metric="pinball")
