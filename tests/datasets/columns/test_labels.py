import json

import pandas as pd
import pytest

from boostbench.errors import InputError
from tests.datasets.tables import every_row, has_note, load, load_text


def labelled(labels, **keys):
    rows = "".join(f"{index / 2},{label}\n" for index, label in enumerate(labels))
    return load_text("x,y\n" + rows, "y", **keys)


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("-1", "1"), ("1", "2"), ("9", "10"), ("no", "yes"), ("N", "Y"), ("false", "true")],
)
def test_the_positive_class_is_the_larger_number_or_the_yes(negative, positive):
    data = labelled([positive, positive, negative] * 4)
    assert (data.task, data.classes) == ("binary", [negative, positive])
    assert list(every_row(data).label) == [1, 1, 0] * 4


def test_of_other_words_the_rarer_is_positive_unless_one_is_named():
    labels = ["legit", "legit", "fraud"] * 4
    assert labelled(labels).classes == ["legit", "fraud"]
    assert list(every_row(labelled(labels, positive="Legit")).label) == [1, 1, 0] * 4
    assert labelled([0, 1] * 4, positive=0).classes == ["1", "0"]


def test_letter_case_is_merged_only_where_it_can_mean_nothing():
    assert labelled(["Yes", "Yes", "YES", "no", "no"]).classes == ["no", "Yes"]
    assert labelled(["Cat", "cat", "cat", "dog", "eel"]).classes == ["cat", "dog", "eel"]
    assert len(labelled(["hid", "hId", "a", "A", "hid"]).classes) == 4


def test_a_class_called_none_is_a_class_even_when_it_comes_first(small_blocks):
    data = labelled(["none"] * 100 + ["mild", "severe"] * 10)
    assert data.classes == ["mild", "none", "severe"]
    assert len(every_row(data)) == 120


@pytest.mark.parametrize(
    ("labels", "keys", "task"),
    [
        ([0, 1, 2], {}, "multiclass"),
        ([0, 1, 2], {"task": "regression"}, "regression"),
        ([10, 25, 70], {}, "regression"),
        ([10, 25, 70], {"task": "multiclass"}, "multiclass"),
        ([0.5, 1.5, 2.5], {}, "regression"),
    ],
)
def test_the_task_is_inferred_unless_it_is_given(labels, keys, task):
    data = labelled(labels * 4, **keys)
    assert data.task == task
    assert list(every_row(data).label) == (labels if task == "regression" else [0, 1, 2]) * 4


def test_rows_without_a_target_are_left_out_and_counted():
    data = labelled([1, "", 0, "NA", 1, 0])
    assert list(every_row(data).row) == [0, 2, 4, 5]
    assert has_note(data, "2 rows", '"y"')


@pytest.mark.parametrize(
    ("labels", "keys", "message"),
    [
        (["", "NA"], {}, "empty in every row"),
        (["yes", "Yes", "yes"], {}, '"yes" in every row'),
        (["a", "b", "c"], {"task": "binary"}, "has 3 values"),
        (["a", "b", "c"], {"task": "regression"}, 'needs numbers.*text such as "a"'),
        (["1", "b", "c"], {"task": "regression"}, 'row .*"b"'),
        (["yes", "no"], {"positive": "yess"}, 'Did you mean "yes"'),
        ([f"name {n}" for n in range(1100)], {}, "limit for classes"),
        ([0, 0, 0, 1], {"split": {"last": 1}}, "all of one class"),
    ],
)
def test_an_unusable_target_is_refused(labels, keys, message):
    with pytest.raises(InputError, match=message):
        labelled(labels, **keys)


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        (["0", "1"], ["9"]),
        (["0", "1"], ["2"]),
        (["0", "1"], ["0.5"]),
        (["-1", "1"], ["0"]),
        (["1", "2"], ["99"] * 30),
        (["0", "1", "2"], ["77"]),
        (["no", "yes"], ["unknown"]),
        (["no", "yes"], ["?"] * 30),
        (["cat", "dog"], ["dgo"]),
    ],
)
def test_a_stray_label_is_named_with_the_keys_that_fix_it(usual, odd):
    labels = usual * 50 + odd
    with pytest.raises(InputError) as caught:
        labelled(labels)
    assert f'has "{odd[0]}" in {len(odd)} row' in str(caught.value)
    assert f"classes = {json.dumps(usual)}" in str(caught.value)
    for keys in ({"classes": usual}, {"missing": odd[:1]}):
        data = labelled(labels, **keys)
        assert sorted(data.classes) == usual
        assert [data.classes[int(label)] for label in every_row(data).label] == usual * 50
    assert len(labelled(labels, task="multiclass").classes) == len(usual) + 1


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        ([0] * 200 + [1] * 80 + [2] * 30 + [3] * 10 + [4, 6], "regression"),
        (["a", "b", "c"] * 50 + ["d"], "multiclass"),
        (["yes", "no", "maybe"] * 50, "multiclass"),
        ([0] * 500 + [1], "binary"),
        (["yes", "no", "NA"] * 50, "binary"),
    ],
)
def test_counts_and_rare_classes_are_not_stray_labels(labels, task):
    assert labelled(labels).task == task


@pytest.mark.parametrize("others", [["APAC", "EU"], ["EU"]])
@pytest.mark.parametrize("from_csv", [True, False])
def test_na_among_classes_is_not_dropped_unasked(others, from_csv, small_blocks):
    labels = ["NA"] * 70 + others * 20

    def prepared(**keys):
        frame = pd.DataFrame({"x": range(len(labels)), "y": labels})
        return labelled(labels, **keys) if from_csv else load(frame, "y", **keys)

    with pytest.raises(InputError, match=r'"NA" in 70 rows.*classes = .*missing = \["NA"\]'):
        prepared()
    data = prepared(classes=[*others, "NA"])
    assert [data.classes[int(label)] for label in every_row(data).label] == labels
    if len(others) > 1:
        assert prepared(missing=["NA"]).classes == others


def test_listed_classes_match_any_spelling_and_must_occur():
    assert list(every_row(labelled(["1.0", "0", "7"] * 2, classes=[0, 1])).label) == [1, 0, 1, 0]
    with pytest.raises(InputError, match='no row of "y" has the label "yse"'):
        labelled(["yes", "no"] * 5, classes=["yse", "no"])
