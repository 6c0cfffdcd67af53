"""The base of a suite's tables, and their validation errors as sentences."""

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from boostbench.errors import InputError, suggest

M = TypeVar("M", bound=BaseModel)


def as_list(value: Any) -> list[Any]:
    """Where a suite takes a list, it takes one value too."""
    return list(value) if isinstance(value, list | tuple) else [value]


class StrictModel(BaseModel):
    """A table of a suite file, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)

    HINTS: ClassVar[dict[str, str]] = {}
    """What to say about other tools' keys, where the nearest spelling would mislead."""


def validated(model: type[M], table: dict[str, Any], source: str) -> M:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # A mistyped key also leaves the right one missing, and the typo is the cause.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
    path = [part for part in first["loc"] if isinstance(part, str)]
    if first["type"] == "extra_forbidden":
        *path, key = path
        problem = f'no key "{key}". {_advice(model, path, key)}'
    elif first["type"] == "missing":
        problem = f'"{path.pop()}" is missing.'
    elif first["type"] == "value_error":
        problem = str(first["ctx"]["error"])
    elif first["type"] == "literal_error":
        choices = first["ctx"]["expected"].split("'")[1::2]
        problem = f'there is no "{first["input"]}". {suggest(str(first["input"]), choices)}'
    else:
        problem = f"{first['msg'][0].lower()}{first['msg'][1:]}."
    if len(path) > 1 and path[0] in ("workloads", "engine"):
        path[:2] = [f'{path[0].removesuffix("s")} "{path[1]}"']
    raise InputError(": ".join([source, *path, problem]))


def _advice(model: type[BaseModel], path: Sequence[str], key: str) -> str:
    """Say what to write in place of a key that the table at `path` does not have."""
    for part in path:
        if field := model.model_fields.get(part):
            kinds = [field.annotation, *get_args(field.annotation)]
            tables = (k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel))
            model = next(tables, model)
    if issubclass(model, StrictModel) and (hint := model.HINTS.get(key.casefold())):
        return hint
    return suggest(key, [field.alias or name for name, field in model.model_fields.items()])
