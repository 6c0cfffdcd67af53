import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from boostbench.datasets.formats import text
from boostbench.errors import InputError
from tests.datasets.tables import feature, has_note, levels, load, load_text


def lines(rows):
    return "".join(json.dumps({"y": at % 2, **row}) + "\n" for at, row in enumerate(rows))


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([1, 2.5, "3", "NA", None, ...]), max_size=20), st.integers(9, 200))
def test_a_number_may_be_written_in_any_way_in_any_chunk(monkeypatch, values, chunk):
    monkeypatch.setattr(text, "CHUNK_BYTES", chunk)
    values = [*values, *range(10)]
    data = load_text(lines({} if v is ... else {"x": v} for v in values), "y", "t.jsonl")
    expected = [np.nan if value in ("NA", None, ...) else float(value) for value in values]
    assert_array_equal(feature(data, "x"), expected)


def test_a_folders_file_may_lack_a_key_and_nested_values_are_left_out():
    Path("t").mkdir()
    Path("t/part-0.json").write_text(lines([{"a": 1, "n": {"k": 1}}] * 10))
    Path("t/part-1.json").write_text(lines([{"a": 2, "b": 3, "n": [1]}] * 10))
    data = load("t", "y")
    assert list(levels(data)) == ["a", "b"]
    assert_array_equal(feature(data, "b"), [np.nan] * 10 + [3] * 10)
    assert has_note(data, 'Left out "n"')


def test_a_first_row_without_a_key_does_not_change_the_order_of_columns():
    data = load_text(lines([{"b": 1}, *[{"a": 1, "b": 2}] * 9]), "y", "t.jsonl")
    assert list(levels(data)) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"y": 1}]', "is a JSON array.*read_json"),
        ('[\n{"y": 1}\n]', "is a JSON array.*read_json"),
        ('{"x": {"0": 1}, "y": {"0": 1}}', "one JSON object.*read_json"),
        ('{"y": 1}\n{"y": 1,}', "row 2 is not valid JSON"),
        ("\n\n", "is empty"),
        ('{"y": "Köln"}'.encode("cp1252"), "not UTF-8"),
    ],
)
def test_other_json_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        load_text(content, "y", "t.json")
