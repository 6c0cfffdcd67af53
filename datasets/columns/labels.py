"""From the target's values to a task, classes and labels."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from boostbench.datasets import limits
from boostbench.datasets.columns.infer import FEW, Inference, is_readable
from boostbench.datasets.columns.odd_labels import (
    NO,
    YES,
    check_missing_words,
    check_stray_labels,
    is_yes_or_no,
)
from boostbench.datasets.columns.parsers import ColumnParser, Dictionary
from boostbench.datasets.columns.precision import DistinctSample
from boostbench.datasets.encoding import MISSING_WORDS, Column, Floats, exact, plain, spell
from boostbench.datasets.names import fold, listed, quoted
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.tasks import TaskName
from boostbench.errors import InputError, suggest

# With fewer float32 values than this across a target, rounding is a large part of a model's error.
TARGET_STEPS = 256


class TargetParser(ColumnParser):
    """Also counts the target's values, for as long as they could be classes."""

    def __init__(self, name: str, inference: Inference) -> None:
        super().__init__(name, inference)
        self.counts: Counter[float] = Counter()
        self.missing_words: Counter[str] = Counter()
        """The cells that were read as missing, but could be a class."""
        self.distinct = DistinctSample()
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

    def read(self, cells: pa.ChunkedArray, repeats: NDArray[np.int64] | None = None) -> Floats:
        """`repeats` is how many rows each cell stands for, if not one."""
        cells = plain(cells)
        repeats = np.ones(len(cells), np.int64) if repeats is None else repeats
        if classes := self.inference.spec.classes:
            values = self._listed(cells, classes)
        else:
            values = super().read(cells)
            self.distinct.add(exact(cells, values))
            self._count_missing_words(cells, np.flatnonzero(np.isnan(values)), repeats)
        if len(self.counts) <= limits.CLASSES:
            usable = np.isfinite(values)
            distinct, which = np.unique(values[usable], return_inverse=True)
            counts = np.bincount(which, repeats[usable]).astype(np.int64)
            self.counts.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
        return values

    def _listed(self, cells: pa.Array, classes: list[str]) -> Floats:
        """Return the code of each cell that is one of these classes, and NaN for the others."""
        if self.column is None:
            if not is_readable(cells.type):
                raise InputError(f'the target "{self.name}" has the type {cells.type}.')
            self.column, self.categorical = Column(self.name, "text"), True
            self.dictionary.codes = {label: i for i, label in enumerate(dict.fromkeys(classes))}
        codes = self.dictionary.codes
        alike = {_canonical(label): code for label, code in codes.items()}
        coded = cells.dictionary_encode()
        texts = [str(value).strip() for value in coded.dictionary.to_pylist()]
        known = [codes.get(text, alike.get(_canonical(text))) for text in texts]
        return pa.array(known, pa.float64()).take(coded.indices).to_numpy(zero_copy_only=False)

    def _count_missing_words(
        self, cells: pa.Array, rows: NDArray[np.intp], repeats: NDArray[np.int64]
    ) -> None:
        if len(rows) and pa.types.is_string(cells.type):
            text = pc.utf8_trim_whitespace(cells.take(rows)).fill_null("")
            for word in (w for w in MISSING_WORDS if w not in self.inference.spec.missing):
                if count := int(repeats[rows][np.asarray(pc.equal(text, word))].sum()):
                    self.missing_words[word] += count


def _canonical(label: str) -> str:
    """Make 1.0 the same as 1, and YES as yes."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", fold(label))


@dataclass(frozen=True)
class Labels:
    task: TaskName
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


def decide_labels(reader: TargetParser, spec: DataSpec) -> Labels:
    name, values = reader.name, sorted(reader.counts)
    for label, code in reader.dictionary.codes.items():
        if spec.classes and code not in reader.counts:
            raise InputError(f'classes: no row of "{name}" has the label {quoted(label)}.')
    if not values:
        raise InputError(f'the target "{name}" is empty in every row.')
    notes = [reader.inference.notes[name]] if name in reader.inference.notes else []
    texts = list(reader.dictionary.codes)
    if spec.classes:
        spelled = {value: texts[int(value)] for value in values}
    elif reader.categorical:
        spelled = _merged({value: texts[int(value)] for value in values}, reader.counts, notes)
    else:
        spelled = {value: spell(value) for value in values}
    sizes = Counter[str]()
    for value, label in spelled.items():
        sizes[label] += reader.counts[value]
    classes = list(sizes)
    if reader.categorical:
        check_missing_words(name, sizes, reader.missing_words)
    elif len(values) <= limits.CLASSES and (np.diff(reader.distinct.values.real) == 0).any():
        raise InputError(
            f'the target "{name}" has numbers that differ only after their 15th digit. '
            "If they are labels, list them under classes in a suite."
        )
    if len(classes) == 1:
        raise InputError(f'the target "{name}" is {quoted(classes[0])} in every row.')
    task = spec.task or _task(reader, len(classes), notes)
    if not spec.task and not spec.classes:
        check_stray_labels(name, sizes, task, numbers=not reader.categorical)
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
        positive = _positive(classes, sizes if reader.categorical else None, spec.positive)
        classes.sort(key=lambda label: label == positive)
    index = {label: i for i, label in enumerate(classes)}
    return Labels(task, classes, {value: index[spelled[value]] for value in values}, notes)


def check_precision(name: str, labels: Labels, sample: DistinctSample) -> None:
    """Refuse a regression whose target the libraries' float32 labels cannot hold."""
    if labels.task != "regression" or len(sample.values) < 2:
        return
    middle, spread = sample.middle_and_spread()
    if spread < TARGET_STEPS * abs(np.spacing(np.float32(middle))):
        raise InputError(
            f'the target "{name}" varies by only about {spread:.3g} around {spell(middle)}. '
            "XGBoost and LightGBM hold labels as float32, which keeps seven digits. Subtract "
            f'{spell(middle)} from the column or, if these are labels, set task = "multiclass".'
        )


def _merged(texts: dict[float, str], counts: Counter[float], notes: list[str]) -> dict[float, str]:
    """Give Yes, YES and yes their commonest spelling. Case may matter in `a` or `hId`."""
    yes_or_no = is_yes_or_no(texts.values())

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


def _task(reader: TargetParser, classes: int, notes: list[str]) -> TaskName:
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


def _check_count(name: str, task: TaskName, classes: list[str]) -> None:
    if len(classes) > limits.CLASSES:
        raise InputError(_too_many(name))
    if (task == "binary") != (len(classes) == 2):
        raise InputError(
            f'task = "{task}" does not fit "{name}", which has {len(classes):,} values: '
            f"{listed(classes)}. Change task, or list the labels to keep under classes."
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
