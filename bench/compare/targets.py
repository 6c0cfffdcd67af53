"""Parses a side of a paired run: "current", a git ref, or requirements."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from boostbench.base.redact import Redactor
from boostbench.base.system import output
from boostbench.errors import InputError

CURRENT = ("current", ".")
OPERATOR = r"\s*(?:[<>]|[=~!]=|@\s*\w+[+:])"
# A comma also joins the bounds of one requirement, so a new one begins only with a name.
NEXT_REQUIREMENT = re.compile(rf"[\s,]+(?=[A-Za-z][\w.-]*(?:\[[^]]*\])?{OPERATOR})")


@dataclass(frozen=True)
class Current:
    """The environment that runs the command, and the files as they are on disk."""


@dataclass(frozen=True)
class Commit:
    repository: Path
    id: str


@dataclass(frozen=True)
class Requirements:
    """The current environment, with these requirements changed."""

    changes: tuple[Requirement, ...]


Target = Current | Commit | Requirements


def parse(text: str, folder: Path) -> Target:
    """A git ref is looked up in the repository around `folder`, or else around the caller."""
    if text in CURRENT:
        return Current()
    repository = _rev_parse(folder, "--show-toplevel") or _rev_parse(Path.cwd(), "--show-toplevel")
    arguments = "--verify", "--end-of-options", f"{text}^{{commit}}"
    if repository and (commit := _rev_parse(repository, *arguments)):
        return Commit(Path(repository), commit)
    if re.search(OPERATOR, text):
        try:
            return Requirements(tuple(map(Requirement, NEXT_REQUIREMENT.split(text.strip()))))
        except InvalidRequirement as error:
            cause = str(error).splitlines()[0]
            raise InputError(f'"{shown(text)}" is not a valid requirement: {cause}.') from None
    where = f"in {repository} (is it fetched?)" if repository else "(this is not a git repository)"
    raise InputError(
        f'"{shown(text)}" is not a git ref {where}. A side is "current", a ref, or requirements '
        'such as "xgboost==3.1.1".'
    )


def shown(text: str) -> str:
    """A requirement may be a URL with a token in it."""
    return Redactor({})(text)


def _rev_parse(folder: str | Path, *arguments: str) -> str | None:
    return output("git", "-C", folder, "rev-parse", *arguments)
