"""The colour and marker of each engine. The spare ones are Okabe and Ito's, then Paul Tol's."""

from collections.abc import Mapping
from itertools import cycle
from typing import NamedTuple

from boostbench.reports.results import EngineInfo

COLOURS = ["#009e73", "#cc79a7", "#332288", "#999933", "#882255"]
MARKERS = "PX*ph<>"


class EngineStyle(NamedTuple):
    colour: str
    marker: str


def styles(engines: Mapping[str, EngineInfo]) -> dict[str, EngineStyle]:
    """Give each engine its own style, or a spare one if it has none or an earlier one has it."""
    spare = map(EngineStyle, cycle(COLOURS), cycle(MARKERS))
    found: dict[str, EngineStyle] = {}
    for name, info in engines.items():
        own = EngineStyle(info.colour, info.marker or "o") if info.colour else None
        found[name] = own if own and own not in found.values() else next(spare)
    return found
