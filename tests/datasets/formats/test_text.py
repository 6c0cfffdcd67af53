import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from boostbench.datasets.formats.text import number_text


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.floats(allow_nan=False) | st.integers(0, 9999).map(lambda n: n / 1000))
def test_a_spelled_number_reads_back_and_is_not_like_thousands(number):
    text, missing = number_text(pa.array([number, None]), ".").to_pylist()
    assert (float(text), missing) == (number, None)
    assert len(text.partition(".")[2]) != 3


def test_a_whole_number_is_spelled_as_a_code():
    assert number_text(pa.array([49301234567.0, 2.5]), ",").to_pylist() == ["49301234567", "2,5"]
