"""Find the results that a name on the command line refers to."""

import re
from pathlib import Path

from boostbench.errors import NotFound
from boostbench.reports.results import FILE, Results

BRANCH = "branch:"


def locate(name: str, like: Results | None = None) -> Results:
    """Read an output folder, its `results.json`, an MLflow run id, or `branch:NAME`.

    A branch means its latest finished run. With `like`, that is the latest of the same suite
    other than `like` itself. Results that come from MLflow have no `folder`.
    """
    path = Path(name).expanduser()
    if path.is_dir() and not (path / FILE).exists():
        raise NotFound(f"{name} holds no {FILE}. Name the output folder of one run.")
    if path.exists():
        return Results.load(path)
    if not re.fullmatch(rf"{BRANCH}.+|[0-9a-f]{{32}}", name):
        raise NotFound(f"{name}: no such folder or file, and neither a run id nor {BRANCH}NAME.")
    # Imported late, since it loads MLflow.
    from boostbench.tracking import fetch

    if name.startswith(BRANCH):
        return fetch.latest(name.removeprefix(BRANCH), like)
    return fetch.by_id(name)
