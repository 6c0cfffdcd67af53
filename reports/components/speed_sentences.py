"""Sentences on which engine is faster: for one comparison, and summed up over many."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.ranking import ComparisonGroup, Ranking, grouped
from boostbench.reports.render import numbers
from boostbench.reports.results import Cell

ROLES = {"fast": "the fast paths", "stock": "the stock recipes"}
NOTABLE_RATIO = 1.25
TIE = "no measurable difference"
NONE_FASTEST = "none is measurably fastest"


def sentences(groups: Sequence[ComparisonGroup]) -> list[str]:
    """Say who is faster when warm, and whether distributing pays."""
    found = [_sentence(groups, role, title) for role, title in ROLES.items()]
    pays = _distributing(groups)
    cells = [cell for ranking in _rankings(groups, None) for cell in ranking.cells]
    roles = {cell.info.role for cell in cells if not (pays and cell.info.role == "reference")}
    several = len({cell.engine for cell in cells}) > 2
    # With one role beside the plain library, the other sentences already cover all engines.
    if not any(roles <= {role} for role in ROLES):
        found.append(_sentence(groups, None, "all engines" if several else None))
    return list(dict.fromkeys(filter(None, [*found, *(_custom(groups) if several else []), pays])))


def _rankings(groups: Sequence[ComparisonGroup], role: str | None) -> list[Ranking]:
    return [ranking for group in groups if (ranking := group.ranking(role))]


def _custom(groups: Sequence[ComparisonGroup]) -> Iterator[str]:
    """Place each of the user's engines, which the sentence on the winner may not name."""
    custom = [(c, group) for group in groups for c in group.ranked if c.info.role == "custom"]
    for same in grouped(custom, lambda pair: pair[0].engine):
        found = [(g.reference, r) for c, g in same if g.reference and (r := g.against_reference(c))]
        if found:
            yield f"{same[0][0].engine} took {_by(found)} as long as {found[0][0].engine}."


def _sentence(groups: Sequence[ComparisonGroup], role: str | None, title: str | None) -> str | None:
    rankings = _rankings(groups, role)
    if not any(ranking.has_spread for ranking in rankings):
        return _unranked(groups) if rankings else None
    clause = _one(rankings[0]) if len(rankings) == 1 else _many(rankings)
    only = _only([group for group in groups if group.ranking(role)], groups)
    return f"On {groups[0].sample_mode} runs{f' of {title}' if title else ''}{only}, {clause}."


def _only(some: Sequence[ComparisonGroup], groups: Sequence[ComparisonGroup]) -> str:
    """Keep a finding on one comparison of several from being read as a finding on all."""
    return f" ({some[0].title} only)" if len(some) == 1 < len(groups) else ""


def _one(ranking: Ranking) -> str:
    first, second = ranking.cells[:2]
    if ranking.winner:
        lead = f"{ranking.slowdowns[0]} faster than {second.engine}"
        return f"{first.engine} is {'fastest, ' if len(ranking.cells) > 2 else ''}{lead}"
    if len(ranking.cells) > 2:
        return f"{NONE_FASTEST}: there is {TIE} between {tied(ranking)}"
    gap = f"{second.engine} took {ranking.slowdowns[0]} as long"
    return f"there is {TIE} between {tied(ranking)}: {gap}"


def _many(rankings: Sequence[Ranking]) -> str:
    won = grouped((c for c in rankings if c.winner), lambda ranking: ranking.cells[0].engine)
    clauses: list[str] = []
    for wins in sorted(won, key=len, reverse=True):
        rivals = {cell.engine for ranking in wins for cell in ranking.cells[1:]}
        place = f"faster than {rivals.pop()}" if len(rivals) == 1 else "fastest"
        share = f"in {len(wins)}" if clauses else _share(len(wins), len(rankings))
        lead = numbers.span([ranking.slowdowns[0].value for ranking in wins])
        clauses.append(f"{wins[0].cells[0].engine} is {place} {share}, by {lead}")
    if draws := [ranking for ranking in rankings if not ranking.winner]:
        ties = {tied(ranking) for ranking in draws}
        tie = f"there is {TIE} between {ties.pop()}" if len(ties) == 1 else NONE_FASTEST
        share = f"in {len(draws)}" if clauses else _share(len(draws), len(rankings))
        clauses.append(f"{tie} {share}")
    return "; ".join(clauses)


def tied(ranking: Ranking) -> str:
    # By name, since an order would hint at a ranking.
    return numbers.listing(sorted(cell.engine for cell in ranking.tied))


def _share(part: int, whole: int) -> str:
    if part < whole:
        return f"in {part} of {whole} comparisons"
    return "in both comparisons" if whole == 2 else f"in all {whole} comparisons"


def _distributing(groups: Sequence[ComparisonGroup]) -> str | None:
    judged = [group for group in groups if any(gain.interval for _, gain in group.speedups)]
    gains = [(cell, gain) for group in judged for cell, gain in group.speedups]
    if not any(cell.info.role in ROLES for cell, _ in gains):
        return None
    size = "these sizes" if len({cell.size for cell, _ in gains}) > 1 else "this size"
    size += _only(judged, groups)
    if wins := [(cell, gain) for cell, gain in gains if gain.above_one]:
        engines = list(dict.fromkeys(cell.engine for cell, _ in wins))
        beat = f"{numbers.listing(engines)} {'beats' if len(engines) == 1 else 'beat'}"
        paying = sum(any(gain.above_one for _, gain in group.speedups) for group in judged)
        where = _share(paying, len(judged)) if len(judged) > 1 else f"at {size}"
        # A user's engine need not distribute anything.
        pays = any(cell.info.role in ROLES for cell, _ in wins)
        lead = f"Distributing pays {where}:" if pays else f"{where[0].upper()}{where[1:]},"
        return f"{lead} {beat} the plain library by {_by(wins)}."
    lost = [group for group in judged if all(gain.below_one for _, gain in group.speedups)]
    leads = [(group.speedups[0][0], group.speedups[0][1].inverse) for group in lost]
    if len(lost) == len(judged):
        share = f" {_share(len(lost), len(judged))}" if len(judged) > 1 else ""
        lead = f"the plain library is fastest{share}, by {_by(leads)}"
        return f"Distributing does not pay at {size}: {lead}."
    none = f"At {size}, no engine measurably beats the plain library"
    if lost:
        return f"{none}, which is fastest {_share(len(lost), len(judged))}, by {_by(leads)}."
    equals = numbers.listing(cell.engine for cell, gain in gains if not gain.below_one)
    return f"{none}: there is {TIE} between it and {equals}."


def _by(leads: Sequence[tuple[Cell, ratios.Ratio]]) -> str:
    return str(leads[0][1]) if len(leads) == 1 else numbers.span([r.value for _, r in leads])


def from_cold(groups: Sequence[ComparisonGroup]) -> list[str]:
    """Give the times of a job that runs once. Each is a single sample, so none is a winner."""
    took = _took(groups, ratios.from_cold)
    return [f"From cold, start-up included, {took} (one run each: not ranked)."] if took else []


def _unranked(groups: Sequence[ComparisonGroup]) -> str:
    took = _took(groups, ratios.seconds)
    return f"With one sample there is no spread, so no winner is named{took and f': {took}'}."


def _took(groups: Sequence[ComparisonGroup], time_of: Callable[[Cell], float | None]) -> str:
    """State times with no verdict: in seconds for one comparison, else against the reference."""
    factors: dict[str, list[float]] = {}
    for group in groups:
        times = {cell.engine: time for cell in group.ranked if (time := time_of(cell))}
        if len(groups) == 1:
            return numbers.listing(f"{name} took {numbers.seconds(t)}" for name, t in times.items())
        if group.reference and (base := times.pop(reference := group.reference.engine, None)):
            for engine, time in times.items():
                factors.setdefault(engine, []).append(time / base)
    if not factors:
        return ""
    (first, own), *others = sorted(factors.items(), key=lambda item: fmean(item[1]))
    took = [f"{first} took {numbers.span(own)} as long as {reference}"]
    return ", ".join([*took, *(f"{engine} {numbers.span(theirs)}" for engine, theirs in others)])


def noise_warning(groups: Sequence[ComparisonGroup]) -> list[str]:
    """Say how large a difference the ties could hide, if it is large enough to matter."""
    margins = [m for role in (*ROLES, None) for r in _rankings(groups, role) for m in r.slowdowns]
    hidden = max((m.interval[1] for m in margins if m.interval and not m.above_one), default=1.0)
    if hidden < NOTABLE_RATIO:
        return []
    return [f"Noise could hide differences of up to {numbers.times(hidden)}: use more --repeats."]
