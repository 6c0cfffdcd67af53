"""`boostbench cache`: show and clear what is kept between runs."""

from typing import Annotated

import typer

from boostbench.base.cache import CACHE_KINDS, entries, remove, root, size
from boostbench.errors import InputError, suggest


def cache(
    kinds: Annotated[
        list[str] | None, typer.Argument(metavar="[KIND]...", help="Only these, such as prepared.")
    ] = None,
    clear: Annotated[
        bool, typer.Option("--clear", help="Delete them. Wait until no run is using them.")
    ] = False,
) -> None:
    """Show or clear the prepared data, downloads and tools that are kept between runs."""
    from rich.filesize import decimal

    for kind in kinds or []:
        if kind not in CACHE_KINDS:
            advice = "Use --clear." if kind == "clear" else suggest(kind, CACHE_KINDS)
            raise InputError(f'the cache has no "{kind}". {advice}')
    print(root())
    total = 0
    for kind in dict.fromkeys(kinds or CACHE_KINDS):
        sizes = {entry: size(entry) for entry in entries(kind)}
        busy = [entry for entry in sizes if clear and not remove(entry)]
        used = sum(sizes[entry] for entry in sizes if entry not in busy)
        kept = f" ({len(busy)} kept, being written by a run)" if busy else ""
        print(f"  {kind:<10} {decimal(used):>10}  {CACHE_KINDS[kind]}{kept}")
        total += used
    print(f"Cleared {decimal(total)}." if clear else f"{decimal(total)} in all.")
