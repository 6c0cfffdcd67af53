import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from boostbench import training_job
from boostbench.base import cache
from boostbench.datasets.encoding import Encoding
from boostbench.datasets.spec import Split
from tests.datasets.tables import customers, every_row


def job(**keys):
    keys |= {"target": "churned", "library": "xgboost", "workers": 1, "staging": "staging"}
    return training_job(customers(), **keys)


@pytest.mark.parametrize(
    ("split", "parts"),
    [
        (None, {"train"}),
        ({"seed": 3}, {"train"}),
        ({"valid": 0.1}, {"train", "valid"}),
        (Split(valid=0.1), {"train", "valid"}),
        ({"by": "signup", "valid_from": "2024-06-01"}, {"train", "valid"}),
        ({"test": 0.1}, {"train", "test"}),
        ({"last": 20}, {"train", "test"}),
    ],
)
def test_test_rows_are_held_back_only_if_the_split_names_them(split, parts):
    data = job(split=split).data
    assert data.parts.keys() == parts
    assert len(every_row(data)) == 200


def test_the_encoding_lies_with_the_model_and_outlasts_the_cache():
    made = job()
    shutil.rmtree(cache.root())
    assert Path(made.data.encoding).parent == Path(made.staging)
    features = Encoding.load(made.data.encoding).features(customers())
    assert_array_equal(features, every_row(made.data)[made.data.columns])
