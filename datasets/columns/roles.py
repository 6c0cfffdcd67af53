"""Assigns each column its role: target, weight, time, group or feature."""

import re
from dataclasses import dataclass

from boostbench.datasets.column_names import find, listed
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.source import Source
from boostbench.errors import InputError

ROW_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|rownames")


@dataclass(frozen=True)
class Roles:
    target: str
    weight: str | None
    time: str | None
    """The column that the split is made by."""
    group_by: list[str]
    features: list[str]
    categorical: frozenset[str]
    requested: frozenset[str]
    """The features that the user named, which are kept whatever they look like."""
    notes: list[str]

    @property
    def needed(self) -> list[str]:
        names = [self.target, self.weight, self.time, *self.group_by, *self.features]
        return [name for name in dict.fromkeys(names) if name is not None]


def assign_roles(spec: DataSpec, source: Source) -> Roles:
    def columns(names: list[str]) -> list[str]:
        return list(dict.fromkeys(find(names, source.columns, source.name)))

    def column(name: str | None) -> str | None:
        return None if name is None else columns([name])[0]

    [target], weight = columns([spec.target]), column(spec.weight)
    group_by, time = columns(spec.group_by), column(spec.split.latest or spec.split.by)
    chosen, categorical = columns(spec.features or []), frozenset(columns(spec.categorical))
    for key, names in (("weight", [weight]), ("group_by", group_by), ("features", chosen)):
        if target in names:
            raise InputError(f'"{target}" is the target, so it cannot be in {key} too.')

    requested = categorical.union(chosen)
    indexes = [n for n in source.columns if ROW_INDEX.fullmatch(n) and n not in requested]
    other = {target, *group_by, *columns(spec.drop), *indexes} | ({weight} - set(chosen))
    features = [n for n in (source.columns if spec.features is None else chosen) if n not in other]
    if not features:
        raise InputError(f"no column of {source.name} is left to be a feature.")
    notes = [f"Left out {listed(indexes)}: the row index of a data frame."] if indexes else []
    return Roles(target, weight, time, group_by, features, categorical, requested, notes)
