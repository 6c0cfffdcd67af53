"""What single comparisons show, and one sentence for all those that show the same."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from boostbench.reports.analysis.grouping import grouped
from boostbench.reports.analysis.ranking import Ranking
from boostbench.reports.analysis.ratios import CONFIDENCE, Ratio
from boostbench.reports.render import numbers
from boostbench.reports.results import Cell, CellKey

MOST_SENTENCES = 4
# A bound on a difference that reaches this factor tells the reader little.
WIDEST_BOUND = numbers.LARGE_FACTOR
# An undecided lead that is smaller than this factor is not worth naming.
LEAST_LEAD = 1.01
# How a sentence names the comparisons that it holds for, by field of `CellKey`.
SCOPES: dict[str, Callable[[list[Any]], str]] = {
    "workload": lambda names: f"on {numbers.listing(names, 4)}",
    "size": lambda sizes: f"at {numbers.listing(f'{n:,}' if n else 'all' for n in sizes)} rows",
    "library": lambda names: f"with {numbers.listing(map(numbers.library, names))}",
    "workers": lambda ns: f"with {numbers.listing(map(str, ns))} worker{'' if ns == [1] else 's'}",
}


@dataclass(frozen=True)
class Finding:
    claim: str
    """A clause without figures of time, so that comparisons which agree share it."""
    kind: Literal["lead", "same", "bound", "undecided", "fact"] = "fact"
    ratios: Sequence[Ratio] = ()
    """Unless they are the same, the rivals' times over that of the cell that is ahead."""
    ahead: str = ""
    """If undecided, the name of that cell."""


def standing(
    ranking: Ranking,
    name: Callable[[Cell], str] = lambda cell: cell.engine,
    *,
    complete: bool = False,
) -> Finding:
    """Which of some cells is fastest. If no engine is left out, the rivals need no naming."""
    first, *others = ranking.cells
    # By name, since an order would hint at a ranking.
    rivals, tied = (sorted(map(name, cells)) for cells in (others, ranking.tied))
    if ranking.winner and complete and len(others) > 1:
        return Finding(f"{name(first)} is fastest,", "lead", [ranking.lead])
    if ranking.winner:
        lead = " and leads" if len(others) > 1 else ""
        claim = f"{name(first)} is faster than {numbers.listing(rivals)},{lead}"
        return Finding(claim, "lead", [ranking.lead])
    if ranking.verdict == "same":
        rest = "equally fast" if len(tied) == len(ranking.cells) else "fastest, and equally fast"
        return Finding(f"{numbers.listing(tied)} are {rest}", "same", ranking.ties)
    place = "fastest" if len(others) > 1 else "faster"
    claim = f"it is undecided whether {numbers.listing(tied, joint='or')} is {place}"
    close = [ranking.compare(cell, first) for cell in ranking.tied[1:]]
    # The wait is for every open pair, and not only for those with the cell that is ahead.
    waits = [ratio.seconds_to_decide for ratio in ranking.ties if ratio.seconds_to_decide]
    close = [replace(ratio, seconds_to_decide=max(waits, default=None)) for ratio in close]
    return Finding(claim, "undecided", close, name(first))


def sentences(
    found: Iterable[tuple[Cell, Finding]],
    every: Sequence[Cell],
    fields: Sequence[str] = tuple(SCOPES),
    opening: str = "",
    confidence: bool = False,
) -> list[str]:
    """Say each claim once, and where it holds unless that is in `every` cell's comparison.

    A finding comes with a cell of its comparison, and `fields` tell comparisons apart.
    """
    claims = grouped(found, lambda entry: entry[1].claim)
    claims.sort(key=lambda alike: alike[0][1].kind == "undecided")
    omitted = sorted(claims, key=len, reverse=True)[MOST_SENTENCES:]
    said: list[str] = []
    for alike in (alike for alike in claims if alike not in omitted):
        scope = _scope([cell.key for cell, _ in alike], [cell.key for cell in every], fields)
        findings = [finding for _, finding in alike]
        text = findings[0].claim + amount(findings, confidence)
        text = f"{scope}, {text}" if scope else text
        if opening and not said:
            text = f"{opening}{':' if scope else ','} {text}"
        # An engine's name stays as it is typed.
        if scope or not any(text.startswith(f"{cell.engine} ") for cell in every):
            text = text[0].upper() + text[1:]
        said.append(f"{text}.")
    return [*said, *(["The report's tables have the rest."] if omitted else [])]


def _scope(some: Sequence[CellKey], every: Sequence[CellKey], fields: Sequence[str]) -> str:
    """Name some comparisons by the values that set them apart, or else count them."""

    def places(keys: Iterable[CellKey]) -> set[tuple[object, ...]]:
        return {tuple(getattr(key, field) for field in fields) for key in keys}

    parts, left = [], list(every)
    for field in fields:
        values = list(dict.fromkeys(getattr(key, field) for key in some))
        if all(isinstance(value, int) for value in values):
            values.sort()
        if len(kept := [key for key in left if getattr(key, field) in values]) < len(left):
            parts.append(SCOPES[field](values))
        left = kept
    if places(left) == places(some):
        return " ".join(parts)
    each = dict.fromkeys(_scope([key], every, fields) for key in some)
    if len(each) <= 2:
        return " and ".join(each)
    return " ".join([f"in {len(places(some))} of {len(places(left))} comparisons", *parts])


def amount(alike: Sequence[Finding], confidence: bool = False) -> str:
    """The figures that follow a claim."""
    kind, ratios = alike[0].kind, [ratio for finding in alike for ratio in finding.ratios]
    intervals = [ratio.interval for ratio in ratios if ratio.interval]
    sure = f"with {CONFIDENCE:.0%} confidence" if confidence else ""
    if kind == "fact":
        return ""
    if kind == "undecided":
        return _undecided(alike)
    if kind == "lead":
        values = [ratio.value for ratio in ratios]
        bounds = intervals[0] if len(ratios) == 1 else [min(low for low, _ in intervals)]
        factor = max(values) >= numbers.LARGE_FACTOR
        known = ("at least " if len(ratios) > 1 else "") + numbers.leads(bounds, factor)
        return f" by {numbers.leads(values, factor)} ({known}{sure and ', '}{sure})"
    if kind == "bound":
        nearest = numbers.span([ratio.value for ratio in ratios])
        return f"{sure and f' ({sure})'}, and the best of them takes {nearest} as long"
    widest = max(max(1 / low, high) for low, high in intervals)
    return f", within {numbers.at_most(widest)}{sure and f' ({sure})'}"


def _undecided(alike: Sequence[Finding]) -> str:
    """Which is ahead so far, how wrong that may be, and how long a decision would take."""
    ratios = [ratio for finding in alike for ratio in finding.ratios]
    intervals = [ratio.interval for ratio in ratios if ratio.interval]
    leads = [min(ratio.value for ratio in finding.ratios) for finding in alike]
    if len({finding.ahead for finding in alike}) == 1 and min(leads) > LEAST_LEAD:
        by = numbers.leads(leads, max(leads) >= numbers.LARGE_FACTOR)
        so_far, doubt = f"{alike[0].ahead} is ahead by {by}, but ", "could be up to {} slower"
        bounds = [1 / low for low, _ in intervals]
    else:
        so_far, doubt = "", "there is no steady lead, and the gap could be up to {}"
        bounds = [max(1 / low, high) for low, high in intervals]
    if len(intervals) < len(ratios):
        return f": {so_far}one sample gives no interval"
    if max(bounds) >= WIDEST_BOUND:
        doubt = "the samples are too few or too noisy"
    waits = [ratio.seconds_to_decide for ratio in ratios if ratio.seconds_to_decide]
    wait = f". About {numbers.duration(max(waits))} more would decide" if waits else ""
    return f": {so_far}{doubt.format(numbers.at_most(max(bounds)))}{wait}"
