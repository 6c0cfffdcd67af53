"""What the commands' options have in common."""

import re
import tomllib

import typer

from boostbench.errors import InputError


def option(metavar: str, help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=help)


def split(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def lists(**given: str | None) -> dict[str, list[str]]:
    """The options that were given, each read as a list with commas."""
    return {name: split(text) for name, text in given.items() if text is not None}


def assignments(texts: list[str]) -> dict[str, object]:
    """Read each NAME=VALUE as a suite would. A word needs no quotes."""
    found: dict[str, object] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise InputError(f'--param takes NAME=VALUE, such as rounds=50, and not "{text}".')
        try:
            found[name] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            # TOML has no `.5`, which people do type.
            found[name] = float(value) if re.fullmatch(r"\.\d+", value) else value
    return found
