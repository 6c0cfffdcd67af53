"""What the words for a side of a paired run stand for."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from boostbench.base.redact import Redactor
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
    """The current environment, but for these."""

    changes: tuple[Requirement, ...]


Side = Current | Commit | Requirements


def parse(text: str, folder: Path) -> Side:
    """A git ref is looked up in the repository around `folder`, or else around the caller."""
    if text in CURRENT:
        return Current()
    repository = _ask_git(folder, "--show-toplevel") or _ask_git(Path.cwd(), "--show-toplevel")
    question = "--verify", "--end-of-options", f"{text}^{{commit}}"
    if repository and (commit := _ask_git(Path(repository), *question)):
        return Commit(Path(repository), commit)
    if re.search(OPERATOR, text):
        try:
            return Requirements(tuple(map(Requirement, NEXT_REQUIREMENT.split(text.strip()))))
        except InvalidRequirement as error:
            cause = str(error).splitlines()[0]
            raise InputError(f'"{shown(text)}" is no requirement: {cause}.') from None
    where = f"in {repository} (is it fetched?)" if repository else "(this is no git repository)"
    raise InputError(
        f'"{shown(text)}" is no git ref {where}. A side is "current", a ref, or requirements '
        'such as "xgboost==3.1.1".'
    )


def shown(text: str) -> str:
    """A requirement may be a URL with a token in it."""
    return Redactor({})(text)


def _ask_git(folder: Path, *question: str) -> str | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(
        ["git", "-C", folder, "rev-parse", *question], capture_output=True, text=True
    )
    return None if done.returncode else done.stdout.strip()
