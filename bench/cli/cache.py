"""`boostbench cache`: show and clear what is kept between runs."""

from typing import Annotated

import typer

from boostbench.errors import InputError, suggest


def cache(
    kinds: Annotated[
        list[str] | None, typer.Argument(metavar="[KIND]...", help="Only these, such as prepared.")
    ] = None,
    clear: Annotated[
        bool, typer.Option("--clear", help="Delete them. Do not, while a run is using them.")
    ] = False,
) -> None:
    """Show or clear the prepared data, downloads and tools that are kept between runs."""
    from rich.filesize import decimal

    from boostbench.base import cache as store

    for kind in kinds or []:
        if kind not in store.CACHE_KINDS:
            advice = "Use --clear." if kind == "clear" else suggest(kind, store.CACHE_KINDS)
            raise InputError(f'the cache has no "{kind}". {advice}')
    print(store.root())
    total = 0
    for kind in dict.fromkeys(kinds or store.CACHE_KINDS):
        sizes = {entry: store.size(entry) for entry in store.entries(kind)}
        busy = [entry for entry in sizes if clear and not store.remove(entry)]
        size = sum(size for entry, size in sizes.items() if entry not in busy)
        kept = f" ({len(busy)} kept, being written by a run)" if busy else ""
        print(f"  {kind:<10} {decimal(size):>10}  {store.CACHE_KINDS[kind]}{kept}")
        total += size
    print(f"Cleared {decimal(total)}." if clear else f"{decimal(total)} in all.")
