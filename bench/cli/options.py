"""What the commands' options have in common."""

import typer


def option(metavar: str, help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=help)


def split(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def lists(**given: str | None) -> dict[str, list[str]]:
    """The options that were given, each read as a list with commas."""
    return {name: split(text) for name, text in given.items() if text is not None}
