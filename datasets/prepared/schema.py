"""A prepared dataset: Parquet that every engine reads as it is.

Each part has these columns, none of them with nulls:

- `row` (int64): the 0-based position in the source
- `label` (float64): the target, or the index of its class
- `weight` (float32): only if `weighted`. In ranking, it is the same in all rows of a query.
- `offset` (float32): only if `has_offset`. It is added to the margin.
- `query` (int64): a code, only in ranking
- `entity` (int64): a code for the value of the split's `group`, only if `has_entities`
- `group` (int32): the index into `groups`, only if there are groups
- `f0`, `f1`, ... (float32): the features. Categories are their codes, and NaN is missing.

Rows are in the order of the source; with groups, by group first. Within a part or a group, the rows
of a query are contiguous, and the codes ascend. Ranks import this module, so it stays light.
"""

import hashlib
from typing import Literal

from pydantic import BaseModel, ConfigDict

from boostbench.datasets.tasks import TASKS, Task, TaskName

PartName = Literal["train", "valid", "test"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Part(Frozen):
    """The training, validation or test rows: the files, read one after the other."""

    files: list[str]
    """Absolute paths or URIs."""
    rows: int


class Feature(Frozen):
    name: str
    """As the user typed it."""
    levels: int | None = None
    """For a categorical feature, how many codes there are: they run from 0 to `levels` - 1."""


class Group(Frozen):
    """One value of `group_by`, or one fold, as a range of rows [start, stop) in each part."""

    name: str
    spans: dict[PartName, tuple[int, int]]
    skipped: str | None = None
    """Why no model can be trained for this group. It then has no rows in any part."""


class Prepared(Frozen):
    fingerprint: str
    """A hash of the rows and their split. The same on any machine, for any source location."""
    task: TaskName
    target: str
    classes: list[str] = []
    """The labels as the source spells them, by index. Index 1 of two is the positive class."""
    features: list[Feature]
    weighted: bool = False
    has_offset: bool = False
    has_entities: bool = False
    """Whether the split keeps entities whole. Only scoring needs to know them."""
    parts: dict[PartName, Part]
    """`train` always, and the others where the split has them."""
    groups: list[Group] = []
    folds: int = 0
    """If not 0, the groups are this many folds, and each row is a test row of exactly one."""
    encoding: str
    """The path of the JSON file that says how raw columns become features and groups."""
    notes: list[str] = []
    """What was left out and why, and what looks wrong, in sentences for the user."""
    leaks: list[str] = []
    """Why the scores may be better than on new data, in sentences for the user."""

    @property
    def kind(self) -> Task:
        """The task's record."""
        return TASKS[self.task]

    @property
    def outputs(self) -> int:
        """The number of predictions for a row, which is also that of trees in a round."""
        return len(self.classes) if self.kind.per_class else 1

    @property
    def columns(self) -> list[str]:
        """The features' names in the Parquet files."""
        return [f"f{index}" for index in range(len(self.features))]

    @property
    def categorical(self) -> list[int]:
        return [i for i, feature in enumerate(self.features) if feature.levels is not None]

    @property
    def categorical_names(self) -> list[str]:
        return [self.features[index].name for index in self.categorical]


def fingerprint(task: TaskName, features: list[Feature], digests: object) -> str:
    """Hash everything that affects training. `digests` are the hashes of each part's rows."""
    levels = [feature.levels for feature in features]
    return hashlib.sha256(repr((task, levels, digests)).encode()).hexdigest()[:32]
