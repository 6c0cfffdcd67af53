"""What a workload says about its data."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from boostbench.datasets.prepared import Task


class Table(BaseModel):
    """A table of a suite file, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)


class Split(Table):
    test: float = Field(0.2, ge=0, lt=1)
    valid: float = Field(0, ge=0, lt=1)
    seed: int = Field(0, ge=0)
    latest: str | None = None
    file: str | None = None


class DataSpec(Table):
    data: str
    target: str
    task: Task | None = None
    drop: list[str] = []
    features: list[str] | None = None
    categorical: list[str] = []
    weight: str | None = None
    group_by: list[str] = []
    split: Split = Split()

    def anchored(self, folder: Path) -> Self:
        """Return a copy whose relative paths are resolved against `folder`."""
        raise NotImplementedError
