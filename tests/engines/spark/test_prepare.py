import pytest

from boostbench.datasets.spec import DataSpec
from boostbench.engines.spark.prepare import prepare_dataframe
from boostbench.errors import InputError


@pytest.mark.parametrize(
    "keys",
    [{"query": "q"}, {"task": "ranking"}, {"offset": "o"}, {"folds": 3}, {"split": {"group": "g"}}],
)
def test_keys_that_a_dataframe_cannot_honour_are_refused_before_it_is_read(keys):
    spec = DataSpec(data="frame", target="y", **keys)
    message = f"does not support .*{next(iter(keys))}"
    with pytest.raises(InputError, match=message), prepare_dataframe(None, spec, None):
        pass
