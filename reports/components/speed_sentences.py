"""Sentences on which engine is faster: for one line-up, and summed up over many."""

from collections.abc import Callable, Sequence
from statistics import fmean

from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.ranking import ComparisonGroup, Ranking, grouped
from boostbench.reports.render import numbers
from boostbench.reports.results import FAST, STOCK, Cell

POOLS = {"the fast paths": FAST, "the stock recipes": STOCK}
WORTH_MINDING = 1.25
TIE = "no measurable difference"
NONE_FASTEST = "none is measurably fastest"


def sentences(lineups: Sequence[ComparisonGroup]) -> list[str]:
    """Say who is faster when warm, and whether distributing pays."""
    said = [_contests(pool, lineups, families) for pool, families in POOLS.items()]
    pays = _distributing(lineups)
    overall = _held(lineups, None)
    families = {cell.family for contest in overall for cell in contest.cells}
    # With one pool beside the plain library, the other sentences have said it all.
    rivals = families - {"local"} if pays else families
    if not any(rivals <= set(pool) for pool in POOLS.values()):
        several = len({cell.engine for contest in overall for cell in contest.cells}) > 2
        said.append(_contests("all engines" if several else None, lineups, None))
    return list(dict.fromkeys(filter(None, [*said, pays])))


def _held(lineups: Sequence[ComparisonGroup], families: Sequence[str] | None) -> list[Ranking]:
    return [contest for lineup in lineups if (contest := lineup.contest(families))]


def outcome(contest: Ranking) -> str:
    """The result of a contest, in few enough words for a table."""
    if contest.winner:
        lead = f"{numbers.ratio(contest.margins[0])} faster than {contest.cells[1].engine}"
        return f"{contest.winner.engine}, {lead}"
    if not contest.has_spread:
        return "one sample: not ranked"
    return TIE if len(contest.cells) == 2 else f"{TIE} between {_level(contest)}"


def _contests(
    pool: str | None, lineups: Sequence[ComparisonGroup], families: Sequence[str] | None
) -> str | None:
    contests = _held(lineups, families)
    if not any(contest.has_spread for contest in contests):
        return _unranked(lineups) if contests else None
    clause = _one(contests[0]) if len(contests) == 1 else _many(contests)
    only = _only([lineup for lineup in lineups if lineup.contest(families)], lineups)
    return f"On {lineups[0].sample_mode} runs{f' of {pool}' if pool else ''}{only}, {clause}."


def _only(some: Sequence[ComparisonGroup], lineups: Sequence[ComparisonGroup]) -> str:
    """Keep a finding on one line-up of several from being read as a finding on all."""
    return f" ({some[0].title} only)" if len(some) == 1 < len(lineups) else ""


def _one(contest: Ranking) -> str:
    first, second = contest.cells[:2]
    if contest.winner:
        lead = f"{numbers.ratio(contest.margins[0])} faster than {second.engine}"
        return f"{first.engine} is {'fastest, ' if len(contest.cells) > 2 else ''}{lead}"
    if len(contest.cells) > 2:
        return f"{NONE_FASTEST}: there is {TIE} between {_level(contest)}"
    gap = f"{second.engine} took {numbers.ratio(contest.margins[0])} as long"
    return f"there is {TIE} between {_level(contest)}: {gap}"


def _many(contests: Sequence[Ranking]) -> str:
    won = grouped((c for c in contests if c.winner), lambda contest: contest.cells[0].engine)
    clauses: list[str] = []
    for wins in sorted(won, key=len, reverse=True):
        rivals = {cell.engine for contest in wins for cell in contest.cells[1:]}
        place = f"faster than {rivals.pop()}" if len(rivals) == 1 else "fastest"
        share = f"in {len(wins)}" if clauses else _share(len(wins), len(contests))
        lead = numbers.span([contest.margins[0].value for contest in wins])
        clauses.append(f"{wins[0].cells[0].engine} is {place} {share}, by {lead}")
    if tied := [contest for contest in contests if not contest.winner]:
        levels = {_level(contest) for contest in tied}
        tie = f"there is {TIE} between {levels.pop()}" if len(levels) == 1 else NONE_FASTEST
        share = f"in {len(tied)}" if clauses else _share(len(tied), len(contests))
        clauses.append(f"{tie} {share}")
    return "; ".join(clauses)


def _level(contest: Ranking) -> str:
    # By name, since an order would hint at a ranking.
    return numbers.listing(sorted(cell.engine for cell in contest.level))


def _share(part: int, whole: int) -> str:
    if part < whole:
        return f"in {part} of {whole} comparisons"
    return "in both comparisons" if whole == 2 else f"in all {whole} comparisons"


def _distributing(lineups: Sequence[ComparisonGroup]) -> str | None:
    judged = [lineup for lineup in lineups if any(gain.interval for _, gain in lineup.gains)]
    gains = [(cell, gain) for lineup in judged for cell, gain in lineup.gains]
    if not gains:
        return None
    size = "these sizes" if len({cell.size for cell, _ in gains}) > 1 else "this size"
    size += _only(judged, lineups)
    if wins := [(cell, gain) for cell, gain in gains if gain.above_one]:
        engines = list(dict.fromkeys(cell.engine for cell, _ in wins))
        beat = f"{numbers.listing(engines)} {'beats' if len(engines) == 1 else 'beat'}"
        paying = sum(any(gain.above_one for _, gain in lineup.gains) for lineup in judged)
        where = _share(paying, len(judged)) if len(judged) > 1 else f"at {size}"
        return f"Distributing pays {where}: {beat} the plain library by {_by(wins)}."
    lost = [lineup for lineup in judged if all(gain.below_one for _, gain in lineup.gains)]
    leads = [(lineup.gains[0][0], lineup.gains[0][1].inverse) for lineup in lost]
    if len(lost) == len(judged):
        share = f" {_share(len(lost), len(judged))}" if len(judged) > 1 else ""
        lead = f"the plain library is fastest{share}, by {_by(leads)}"
        return f"Distributing does not pay at {size}: {lead}."
    none = f"At {size}, no engine measurably beats the plain library"
    if lost:
        return f"{none}, which is fastest {_share(len(lost), len(judged))}, by {_by(leads)}."
    level = numbers.listing(cell.engine for cell, gain in gains if not gain.below_one)
    return f"{none}: there is {TIE} between it and {level}."


def _by(leads: Sequence[tuple[Cell, ratios.Ratio]]) -> str:
    if len(leads) == 1:
        return numbers.ratio(leads[0][1])
    return numbers.span([lead.value for _, lead in leads])


def from_cold(lineups: Sequence[ComparisonGroup]) -> list[str]:
    """Give the times of a job that runs once. Each is a single sample, so none is a winner."""
    took = _took(lineups, ratios.from_cold)
    return [f"From cold, start-up included, {took} (one run each: not ranked)."] if took else []


def _unranked(lineups: Sequence[ComparisonGroup]) -> str:
    took = _took(lineups, lambda cell: ratios.warm(cell).mean)
    return f"With one sample there is no spread, so no winner is named{f': {took}' * bool(took)}."


def _took(lineups: Sequence[ComparisonGroup], time_of: Callable[[Cell], float | None]) -> str:
    """State times with no verdict: in seconds for one line-up, and else against the reference."""
    factors: dict[str, list[float]] = {}
    for lineup in lineups:
        times = {cell.engine: time for cell in lineup.ranked if (time := time_of(cell))}
        if len(lineups) == 1:
            return numbers.listing(f"{name} took {numbers.seconds(t)}" for name, t in times.items())
        if lineup.reference and (base := times.pop(reference := lineup.reference.engine, None)):
            for engine, time in times.items():
                factors.setdefault(engine, []).append(time / base)
    if not factors:
        return ""
    (first, own), *others = sorted(factors.items(), key=lambda item: fmean(item[1]))
    took = [f"{first} took {numbers.span(own)} as long as {reference}"]
    return ", ".join([*took, *(f"{engine} {numbers.span(theirs)}" for engine, theirs in others)])


def noise_warning(lineups: Sequence[ComparisonGroup]) -> list[str]:
    """Say how large a difference the ties could hide, if it is one that a reader would mind."""
    margins = [
        margin
        for families in (*POOLS.values(), None)
        for contest in _held(lineups, families)
        for margin in contest.margins
    ]
    hidden = max((m.interval[1] for m in margins if m.interval and not m.above_one), default=1.0)
    if hidden < WORTH_MINDING:
        return []
    return [f"Noise could hide differences of up to {numbers.times(hidden)}: use more --repeats."]
