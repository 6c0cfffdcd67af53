"""How a suite sets an engine up, and which class that makes."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import Field, model_validator

from boostbench.datasets.spec import Table
from boostbench.engines.catalogue import ENGINES
from boostbench.engines.job import Engine
from boostbench.errors import suggest

Scalar = str | bool | int | float
_SPARK, _BEAM = {"master", "conf"}, {"runner", "options"}
_KEYS = {"spark": _SPARK, "spark-ml": _SPARK, "beam": _BEAM, "beam-rows": _BEAM, None: {"options"}}


class Settings(Table):
    """A suite's `[engine.NAME]`."""

    type: str | None = None
    class_: str | None = Field(None, alias="class", pattern=r"^[\w.]+:[\w.]+$")
    master: str | None = None
    conf: dict[str, Scalar] = {}
    runner: str | None = None
    options: dict[str, Any] = {}
    """Beam's pipeline options, or the keyword arguments of a user's class."""
    staging: str | None = None
    deadline: float = Field(120, gt=0)
    price: float | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if (self.type is None) == (self.class_ is None):
            raise ValueError("give either `type`, a built-in engine, or `class`.")
        if self.type is not None and self.type not in ENGINES:
            raise ValueError(f'no engine "{self.type}". {suggest(self.type, ENGINES)}')
        for key in sorted((_SPARK | _BEAM) - _KEYS.get(self.type, set())):
            if getattr(self, key):
                raise ValueError(f"`{key}` is no setting of {self.type or 'a class'}.")
        return self

    @property
    def remote(self) -> bool:
        """Whether workers may be on other machines."""
        return not (self.master or "local").startswith("local") or self.runner not in (
            None,
            "FnApiRunner",
        )

    @property
    def spawns_here(self) -> bool:
        return self.type not in (None, "local") and not self.remote

    def anchored(self, folder: Path) -> Self:
        """Return a copy whose relative paths are resolved against `folder`."""
        if self.staging is None or "://" in self.staging:
            return self
        return self.model_copy(update={"staging": str(folder / self.staging)})

    def build(self) -> Engine:
        if self.class_:
            return resolve_name(self.class_)(**self.options)
        return resolve_name(ENGINES[str(self.type)].factory)(self)
