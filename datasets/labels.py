"""From the target's values to a task, classes and labels."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from boostbench.datasets import limits
from boostbench.datasets.encoding import Column, Floats, spell
from boostbench.datasets.infer import FEW, Inference
from boostbench.datasets.names import fold, listed, quoted
from boostbench.datasets.prepared import Task
from boostbench.datasets.readers import Dictionary, Reader
from boostbench.datasets.spec import DataSpec
from boostbench.errors import InputError, suggest

YES = {"true", "t", "yes", "y", "positive", "pos", "ja", "oui"}
NO = {"false", "f", "no", "n", "negative", "neg", "nein", "non"}


class TargetReader(Reader):
    """Also counts the target's values, for as long as they could be classes."""

    def __init__(self, name: str, inference: Inference) -> None:
        super().__init__(name, inference)
        self.counts: Counter[float] = Counter()
        self.dictionary = Dictionary(limits.CLASSES, _too_many(name))

    def infer(self, cells: pa.Array) -> Column | None:
        column = super().infer(cells)
        if column is None:
            return None
        if column.kind == "boolean":
            self.categorical = True
        elif column.kind == "text" and self.inference.spec.task == "regression":
            # So that the first cell that is no number is named in an error.
            self.categorical = False
            return Column(self.name, "number", missing=column.missing)
        return column

    def read(self, cells: pa.ChunkedArray) -> Floats:
        values = super().read(cells)
        if len(self.counts) <= limits.CLASSES:
            distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
            self.counts.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
        return values


@dataclass(frozen=True)
class Labels:
    task: Task
    classes: list[str]
    index: dict[float, int]
    """The class of each value that the reader gave, in the order of those values."""
    notes: list[str]

    def of(self, values: Floats) -> Floats:
        return values + 0.0 if not self.index else self.strata(values).astype(np.float64)

    def strata(self, values: Floats) -> NDArray[np.int64]:
        if not self.index:
            return np.zeros(len(values), dtype=np.int64)
        return np.array(list(self.index.values()))[np.searchsorted(list(self.index), values)]


def decide_labels(reader: TargetReader, spec: DataSpec) -> Labels:
    name, values = reader.name, sorted(reader.counts)
    if not values:
        raise InputError(f'the target "{name}" is empty in every row.')
    notes = [reader.inference.notes[name]] if name in reader.inference.notes else []
    if reader.categorical:
        texts = list(reader.dictionary.codes)
        spelled = _merged({value: texts[int(value)] for value in values}, reader.counts, notes)
    else:
        spelled = {value: spell(value) for value in values}
    classes = list(dict.fromkeys(spelled.values()))
    if len(classes) == 1:
        raise InputError(f'the target "{name}" is {quoted(classes[0])} in every row.')
    task = spec.task or _task(reader, len(classes), notes)
    if spec.positive is not None and task != "binary":
        raise InputError(f'positive needs a binary task, but "{name}" makes it {task}.')
    if task == "regression":
        if reader.categorical:
            raise InputError(f'regression needs numbers, but "{name}" holds {listed(classes)}.')
        return Labels(task, [], {}, notes)
    _check_count(name, task, classes)
    if reader.categorical:
        classes.sort(key=lambda label: (fold(label), label))
    if task == "binary":
        sizes = Counter[str]()
        for value, label in spelled.items():
            sizes[label] += reader.counts[value]
        positive = _positive(classes, sizes if reader.categorical else None, spec.positive)
        classes.sort(key=lambda label: label == positive)
    index = {label: i for i, label in enumerate(classes)}
    return Labels(task, classes, {value: index[spelled[value]] for value in values}, notes)


def _merged(texts: dict[float, str], counts: Counter[float], notes: list[str]) -> dict[float, str]:
    """Give Yes, YES and yes their commonest spelling. Case may matter in `a` or `hId`."""
    yes_or_no = all(fold(text) in YES | NO for text in texts.values())

    def key(text: str) -> str:
        ordinary = text in (text.lower(), text.upper(), text.title(), text.capitalize())
        return fold(text).rstrip(".") if yes_or_no or (ordinary and len(text) > 1) else text

    commonest: dict[str, str] = {}
    for value, _ in counts.most_common():
        commonest.setdefault(key(texts[value]), texts[value])
    merged = {value: commonest[key(text)] for value, text in texts.items()}
    if changed := [value for value in texts if texts[value] != merged[value]]:
        before, after = ([names[value] for value in changed] for names in (texts, merged))
        notes.append(f"Read the labels {listed(before)} as {listed(after)}.")
    return merged


def _task(reader: TargetReader, classes: int, notes: list[str]) -> Task:
    if classes == 2:
        return "binary"
    if reader.categorical:
        return "multiclass"
    values = np.array(sorted(reader.counts))
    recur = reader.counts.total() >= 3 * classes
    if classes <= FEW and recur and values[0] % 1 == 0 and (np.diff(values) == 1).all():
        notes.append(
            f'Took the {classes} whole numbers in "{reader.name}" for classes. '
            'If they are amounts, set task = "regression".'
        )
        return "multiclass"
    return "regression"


def _check_count(name: str, task: Task, classes: list[str]) -> None:
    if len(classes) > limits.CLASSES:
        raise InputError(_too_many(name))
    if (task == "binary") != (len(classes) == 2):
        raise InputError(
            f'task = "{task}" does not fit "{name}", which has {len(classes):,} values: '
            f"{listed(classes)}."
        )


def _too_many(name: str) -> str:
    return f'the target "{name}" has over {limits.CLASSES:,} values, the limit for classes.'


def _positive(classes: list[str], sizes: Counter[str] | None, named: str | None) -> str:
    """Return the class that was named, or the larger number, or the yes, or the rarer."""
    if named is not None:
        for label in classes:
            if fold(label) in (fold(named), fold(named).removesuffix(".0")):
                return label
        raise InputError(f'positive: no label "{named}". {suggest(named, classes)}')
    if sizes is None or all(label.lstrip("-").isdigit() for label in classes):
        return max(classes, key=float)
    return max(
        reversed(classes),
        key=lambda label: (fold(label) in YES, fold(label) not in NO, -sizes[label]),
    )
