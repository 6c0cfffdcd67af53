"""The suites that come with the package, by name."""

from pathlib import Path

SUITES = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.toml"))}


def summary(name: str) -> str:
    """The comment that a suite begins with."""
    return SUITES[name].read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
