import json
from pathlib import Path

import numpy as np
import pytest

from boostbench.datasets.encoding import Encoding
from boostbench.datasets.prepared.reader import PartReader
from boostbench.errors import InputError
from tests.datasets.tables import customers, every_row, has_note, levels, load


def policies():
    return customers().assign(years=np.linspace(0.1, 2, 200))


def test_an_offset_is_kept_as_it_is_and_is_no_feature():
    frame = policies()
    data = load(frame, offset="years")
    assert "years" not in levels(data)
    rows = PartReader(data, "test").read(range(40)).take(np.arange(0, 40, 3))
    np.testing.assert_array_equal(rows.offset, frame.years[rows.row].astype("f"))
    encoding = Encoding.load(data.encoding)
    assert "years" in encoding.columns
    np.testing.assert_array_equal(encoding.offsets(frame), every_row(data).offset)
    assert data.fingerprint != load(frame, weight="years").fingerprint


def test_a_missing_offset_is_never_taken_for_zero():
    frame = policies()
    frame.loc[[3, 4], "years"] = [np.nan, -np.inf]
    data = load(frame, offset="years")
    assert len(every_row(data)) == 198
    assert has_note(data, '2 rows with no usable "years"')
    with pytest.raises(ValueError, match='"years", row 4: the offset is missing'):
        Encoding.load(data.encoding).offsets(frame)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"offset": "city"}, "does not hold numbers"),
        ({"offset": "signup"}, "does not hold numbers"),
        ({"offset": "churned"}, "is the target"),
        ({"offset": "years", "features": ["years", "calls"]}, "is the offset"),
        ({"offset": "years", "target": "calls"}, 'set task = "regression"'),
    ],
)
def test_a_bad_offset_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load(policies(), **keys)


def test_a_plain_encoding_has_only_the_keys_that_released_versions_read():
    assert list(json.loads(Path(load(policies()).encoding).read_text())) == ["inputs", "group_by"]
