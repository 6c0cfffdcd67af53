"""Refuses a target in which a stray or ambiguous label would decide the task, and bad grades."""

import json
from collections import Counter
from collections.abc import Iterable

import numpy as np

from boostbench.datasets import limits
from boostbench.datasets.column_names import counted, fold, listed, quoted
from boostbench.datasets.columns.infer import MAX_CODES
from boostbench.datasets.encoding import PLACEHOLDERS, to_text
from boostbench.datasets.tasks import Task
from boostbench.errors import InputError

YES = {"true", "t", "yes", "y", "positive", "pos", "ja", "oui"}
NO = {"false", "f", "no", "n", "negative", "neg", "nein", "non"}
UNKNOWN = {*PLACEHOLDERS, "unknown", "unk", "missing", "undefined"} - {"none"}
RARE = 0.01


def is_yes_or_no(labels: Iterable[str]) -> bool:
    return all(fold(label) in YES | NO for label in labels)


def check_grades(name: str, values: list[float]) -> None:
    for value in values:
        if value < 0:
            problem = "is negative"
        elif value % 1:
            problem = "is not a whole number"
        elif value > limits.GRADE:
            problem = "is too large for the libraries' gain of 2^grade - 1"
        else:
            continue
        raise InputError(
            f'the target "{name}" has the grade {to_text(value)}, which {problem}. '
            f"Ranking needs whole numbers from 0 (irrelevant) to {limits.GRADE}."
        )


def check_missing_words(name: str, sizes: Counter[str], words: Counter[str]) -> None:
    """Refuse to drop rows labelled NA, or the like, where that may be one of the text classes."""
    if is_yes_or_no(sizes) or all(fold(label).lstrip("-").isdigit() for label in sizes):
        return
    for word, rows in words.most_common():
        among_codes = word == "NA" and all(label.isupper() for label in sizes)
        if among_codes or rows > RARE * sizes.total():
            raise InputError(
                f'the target "{name}" is {quoted(word)} in {counted(rows, "row")}, which could be '
                f"a class or a missing value. For a class, set classes = {_toml([*sizes, word])} "
                f"in a suite. To leave those rows out, set missing = {_toml([word])}."
            )


def check_stray_labels(name: str, sizes: Counter[str], kind: Task, *, numbers: bool) -> None:
    """Refuse a few rare labels that alone change the inferred task, which is `kind`."""
    stray = _stray_numbers(sizes, kind) if numbers else _stray_words(sizes)
    if not stray:
        return
    usual = sorted(sizes.keys() - stray, key=float if numbers else str)
    tasks = '"multiclass" or "regression"' if numbers else '"multiclass"'
    raise InputError(
        f'the target "{name}" has {listed(stray)} in '
        f"{counted(sum(sizes[label] for label in stray), 'row')}, and otherwise only "
        f"{listed(usual)}. To leave such rows out, set classes = {_toml(usual)} in a suite, or "
        f"missing = {_toml(stray)}, which applies to every column. "
        f"To keep them, set task = {tasks}."
    )


def _stray_words(sizes: Counter[str]) -> list[str]:
    if len(sizes) <= 2:
        return []
    if rare := _rare(sizes, 2):
        return rare
    unknown = [label for label in sizes if fold(label) in UNKNOWN]
    rest = sizes.keys() - unknown
    return unknown if len(rest) == 2 and (is_yes_or_no(rest) or rest == {"0", "1"}) else []


def _stray_numbers(sizes: Counter[str], kind: Task) -> list[str]:
    if not 2 < len(sizes) <= 2 * MAX_CODES:
        return []
    if rare := _rare(sizes, 2):
        return rare
    if kind.classifies:
        return []
    labels = [label for label, _ in sizes.most_common()]
    for count in range(2, min(len(labels), MAX_CODES + 1)):
        usual, others = np.sort(np.array(labels[:count], float)), np.array(labels[count:], float)
        # A value adjacent to the usual ones suggests a count with a long tail, not an error.
        apart = not np.isin(others, [usual[0] - 1, usual[-1] + 1]).any()
        # 9, 99 and -999 are the customary codes for "no answer", however often they occur.
        coded = all(set(label.lstrip("-")) == {"9"} for label in labels[count:])
        consecutive = usual[0] % 1 == 0 and (np.diff(usual) == 1).all()
        if consecutive and apart and (_rare(sizes, count) or (coded and usual[-1] < 6)):
            return labels[count:]
    return []


def _rare(sizes: Counter[str], usual: int) -> list[str]:
    """Return the labels after the `usual` commonest, if together they have very few rows."""
    labels = [label for label, _ in sizes.most_common()]
    rows = sum(sizes[label] for label in labels[usual:])
    few = rows <= max(RARE * sizes.total(), 2) and 5 * rows <= sizes[labels[usual - 1]]
    return labels[usual:] if few else []


def _toml(labels: list[str]) -> str:
    shown = [json.dumps(text, ensure_ascii=not text.isprintable()) for text in labels[:MAX_CODES]]
    return f"[{', '.join(shown)}{', ...' if len(labels) > MAX_CODES else ''}]"
