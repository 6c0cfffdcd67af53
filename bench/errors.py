"""The errors that users are meant to read. Every layer may import this module."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. Commands print the message, with no traceback, and exit with 2."""


class NotFound(InputError):
    """No results are stored under the name that was asked for."""


class Unsupported(Exception):
    """A cell that cannot run by design, or through a known fault upstream."""


class Unavailable(Exception):
    """A cell that needs something this machine lacks, such as a jar or a runner."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """Return a sentence that names the valid name nearest to a mistyped one."""
    by_folded = {choice.casefold(): choice for choice in valid}
    if near := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        return f'Did you mean "{by_folded[near[0]]}"?'
    choices = [f'"{choice}"' for choice in by_folded.values()]
    return f"Choose from {', '.join(choices[:12])}{', ...' if len(choices) > 12 else '.'}"
