"""Seeded random tables of any size, made in blocks. A smaller one is a prefix of a larger one."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from boostbench.datasets import limits
from boostbench.datasets.spec import Synthetic
from boostbench.datasets.storage.source import Source
from boostbench.datasets.tasks import TASKS, Task, TaskName
from boostbench.errors import InputError

# In a wider table the other columns are noise, as most columns of wide tables are.
INFORMATIVE = 32
QUERY_ROWS = 20
# The scores at which the grades 1 to 4 start. As in search, most rows are irrelevant.
GRADE_STARTS = [0, 1.5, 3, 4.5]


def synthetic_task(shape: Synthetic, task: TaskName | None) -> TaskName:
    implied: TaskName = "multiclass" if (shape.classes or 2) > 2 else "binary"
    if task and shape.classes and task != implied:
        raise InputError(f'synthetic: classes = {shape.classes} conflicts with task = "{task}".')
    if shape.query_rows and not TASKS[task or implied].by_query:
        raise InputError('synthetic: query_rows needs task = "ranking".')
    return task or implied


def synthetic_source(shape: Synthetic, task: TaskName) -> Source:
    generator = _Generator(shape, TASKS[task])

    def read(columns: list[str]) -> Iterator[pa.Table]:
        for start in range(0, shape.rows, generator.rows):
            yield generator.block(start).select(columns).slice(0, shape.rows - start)

    keys = ["label", "group"] if shape.groups else ["label"]
    if TASKS[task].by_query:
        keys.append("qid")
    return Source("synthetic", generator.names + keys, read)


class _Generator:
    def __init__(self, shape: Synthetic, kind: Task) -> None:
        self.shape, self.kind = shape, kind
        outputs = (shape.classes or 3) if kind.per_class else 1
        self.rows = limits.block_rows(max(shape.features, outputs))
        self.numeric = shape.features - shape.categorical
        self.names = [f"x{i}" for i in range(self.numeric)]
        self.names += [f"c{i}" for i in range(shape.categorical)]
        self.levels = pa.array([f"level {i}" for i in range(shape.levels)])
        random = np.random.default_rng([shape.seed, 0])
        self.informative = np.sort(random.permutation(shape.features)[:INFORMATIVE])
        weights = random.normal(size=(2, len(self.informative), outputs))
        self.weights = 2 * weights / np.sqrt(len(self.informative))
        self.effects = random.normal(size=shape.levels)
        self.offsets = random.normal(scale=0.5, size=(shape.groups, outputs))

    def block(self, start: int) -> pa.Table:
        shape, random = self.shape, np.random.default_rng([self.shape.seed, 1, start])
        numbers = random.standard_normal((self.numeric, self.rows), dtype=np.float32)
        if shape.sparsity:
            numbers[random.random(numbers.shape, dtype=np.float32) < shape.sparsity] = 0
        values = [*numbers, *random.integers(shape.levels, size=(shape.categorical, self.rows))]
        score = self._score(values)
        columns = {}
        for index, name in enumerate(self.names):
            missing = random.random(self.rows) < shape.missing if shape.missing else None
            column = pa.array(values[index], mask=missing)
            columns[name] = column if index < self.numeric else self.levels.take(column)
        units = np.arange(start, start + self.rows)
        if self.kind.by_query:
            columns["qid"] = units = units // (shape.query_rows or QUERY_ROWS)
        if shape.groups:
            columns["group"] = self._groups(units, random)
            score += self.offsets[columns["group"]]
        return pa.table(columns | {"label": self._labels(score, random)})

    def _score(self, values: list[NDArray[np.generic]]) -> NDArray[np.float64]:
        signals = [
            values[i] if i < self.numeric else self.effects[(values[i] + i) % self.shape.levels]
            for i in self.informative
        ]
        score = np.zeros((self.rows, self.weights.shape[2]))
        # No matrix product: its rounding depends on the machine's BLAS, and the rows must not.
        for i, signal in enumerate(signals):
            score += signal[:, None] * self.weights[0, i]
            score += (np.abs(signal) * np.sign(signals[i - 1]))[:, None] * self.weights[1, i]
        return score

    def _groups(self, units: NDArray[np.int64], random: np.random.Generator) -> NDArray[np.int64]:
        """Return the group of each of these rows or, in ranking, queries."""
        count = self.shape.groups
        if self.shape.group_sizes == "equal":
            return units % count
        zipf = 1 / np.arange(1, count + 1)
        if self.kind.by_query:
            # From the query's number, since a query can span two blocks. The golden ratio's
            # multiples are spread evenly.
            return np.searchsorted(np.cumsum(zipf), units * 0.6180339887498949 % 1 * zipf.sum())
        return random.choice(count, size=self.rows, p=zipf / zipf.sum())

    def _labels(self, score: NDArray[np.float64], random: np.random.Generator) -> pa.Array:
        noisy = score + random.standard_normal(score.shape)
        if self.kind.by_query:
            return pa.array(np.digitize(noisy[:, 0], GRADE_STARTS))
        if self.kind.per_class:
            return pa.array(noisy.argmax(axis=1))
        return pa.array((noisy[:, 0] > 0).astype(int) if self.kind.classifies else noisy[:, 0])
