"""The colour and marker of each engine. The colours are Okabe and Ito's, then Paul Tol's."""

from collections.abc import Iterable
from itertools import cycle
from typing import NamedTuple


class Look(NamedTuple):
    colour: str
    marker: str


BUILT_IN = {
    "local": Look("#4d4d4d", "o"),
    "beam": Look("#0072b2", "s"),
    "spark": Look("#d55e00", "^"),
    "beam-rows": Look("#56b4e9", "D"),
    "spark-ml": Look("#e69f00", "v"),
}
OTHER_COLOURS = ["#009e73", "#cc79a7", "#332288", "#999933", "#882255"]
OTHER_MARKERS = "PX*ph<>"


def looks(engines: Iterable[str]) -> dict[str, Look]:
    """Give every engine of a page its look. A built-in one has the same on every page."""
    others = sorted(set(engines) - set(BUILT_IN))
    spare = map(Look, cycle(OTHER_COLOURS), cycle(OTHER_MARKERS))
    return BUILT_IN | dict(zip(others, spare, strict=False))
