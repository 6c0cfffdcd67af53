"""Queries and weights that come with a LIBSVM file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from boostbench.datasets.formats import text
from boostbench.errors import InputError
from tests.datasets.tables import every_row, levels, load, part

SIZES = [3, 5, 2, 4, 6] * 4
FRAME = pd.DataFrame({"qid": np.repeat(np.arange(1, 21), SIZES), "f1": np.arange(80.0) % 7})
FRAME = FRAME.assign(label=np.arange(80) % 3, weight=FRAME.qid / 2)


def write(name, frame=FRAME, qid=False, **sides):
    Path(name).parent.mkdir(exist_ok=True)
    ids = [f"qid:{each} " if qid else "" for each in frame.qid]
    rows = zip(frame.label, ids, frame.f1, strict=True)
    Path(name).write_text("# qid:0\n" + "".join(f"{y} {q}1:{x} # qid:0\n" for y, q, x in rows))
    for suffix, values in sides.items():
        Path(f"{name}.{suffix}").write_text("".join(f"{value}\r\n" for value in values))
    return name


def test_qid_and_side_files_give_the_rows_of_a_table_with_those_columns(monkeypatch, small_blocks):
    monkeypatch.setattr(text, "CHUNK_BYTES", 100)
    expected = load(FRAME, "label", task="ranking", query="qid", weight="weight").fingerprint
    write("parts/1.svm", FRAME[:40], query=SIZES[:10], weight=FRAME.weight[:40])
    write("parts/2.svm", FRAME[40:], query=SIZES[10:], weight=FRAME.weight[40:])
    write("rank.train", query=SIZES, weight=FRAME.weight)
    for name in (write("a.svm", qid=True, weight=FRAME.weight), "rank.train", "parts", "p*/*.svm"):
        data = load(name, "label")
        assert (data.task, list(levels(data)), data.fingerprint) == ("ranking", ["f1"], expected)


def test_the_cache_follows_a_side_file_and_a_test_file_needs_no_weights():
    split = {"file": write("test.svm")}
    for weight in (2, 3):
        data = load(write("a.svm", weight=[weight] * 80), "label", split=split)
        assert (set(part(data, "train").weight), set(part(data, "test").weight)) == ({weight}, {1})
    assert "weight" not in every_row(load("a.svm", "label", drop=["weight"]))


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ({"query": SIZES[1:]}, r"a\.svm\.query describes 77 rows, but a\.svm has 80"),
        ({"weight": [1] * 81}, "describes 81 rows"),
        ({"query": [81, -1]}, "cannot have -1 rows"),
        ({"query": ["size", 80]}, "one number on each line"),
    ],
)
def test_a_side_file_that_does_not_fit_is_refused(sides, message):
    with pytest.raises(InputError, match=message):
        load(write("a.svm", **sides), "label")


def test_every_row_needs_a_qid_if_any_has():
    Path("a.svm").write_text("1 qid:1 1:1\n0 1:2\n")
    with pytest.raises(InputError, match="some rows only"):
        load("a.svm", "label")


@pytest.mark.parametrize("suffix", ["init", "position"])
def test_a_side_file_that_is_not_read_is_named_and_is_not_taken_for_data(suffix):
    expected = load(write("a.svm"), "label").fingerprint
    write("parts/a.svm", **{suffix: [1] * 80})
    for name in ("parts/a.svm", "parts"):
        data = load(name, "label")
        assert data.fingerprint == expected
        assert any(note.startswith(f"Did not read a.svm.{suffix}.") for note in data.notes)
