"""What a run shows, in sentences, and what it does not."""

from collections import Counter
from collections.abc import Sequence

from boostbench.reports.analysis import ratios, scaling
from boostbench.reports.analysis.ranking import (
    ComparisonGroup,
    cell_title,
    comparison_groups,
    scored,
)
from boostbench.reports.components import speed_sentences, table_values
from boostbench.reports.render import numbers
from boostbench.reports.results import Cell, Results

VERDICTS = {
    "different": "different",
    None: "not checked",
    "unverified": "unverified (close, but the work could not be checked)",
    "identical": "identical",
    "equivalent": "equivalent (within training noise)",
}
MOST_GAINS = 3
STATUSES = {
    "failed": "failed",
    "timeout": "timed out",
    "unavailable": "could not run here",
    "unsupported": "skipped as unsupported",
    "pending": "did not finish",
}


def summary(results: Results) -> list[str]:
    """The sentences that open a report, the most important first."""
    groups = comparison_groups(results)
    if not any(cell.status == "ok" for cell in results.cells):
        return ["No cell finished, so there is nothing to rank.", *_unfinished(results.cells)]
    return [
        *(speed_sentences.sentences(groups) or _single_cell(groups)),
        *scaling.sentences(groups),
        *speed_sentences.from_cold(groups),
        *parity_sentences(results),
        *_unfinished(results.cells),
    ]


def _single_cell(groups: Sequence[ComparisonGroup]) -> list[str]:
    ranked = [(group, cell) for group in groups for cell in group.ranked]
    nothing = "No two engines can be ranked on the same work."
    if len(ranked) != 1:
        return [nothing]
    group, cell = ranked[0]
    metric = group.workload.metric
    score, name = scored(cell.metrics, metric), numbers.metric(metric)
    quality = "" if score is None else f", with {name} {table_values.score(cell, metric).text}"
    took = f"takes {table_values.time(cell).text} to fit and predict"
    return [f"{cell.library} on {cell.engine} {took}{quality}.", nothing]


def parity_sentences(results: Results) -> list[str]:
    """Say whether the engines trained the same models."""
    reference = results.reference
    cells = [c for c in results.cells if c.status == "ok" and c.engine != reference]
    found = {word: [cell for cell in cells if cell.verdict == word] for word in VERDICTS}
    if not cells:
        return []
    if len(found["identical"]) == len(cells):
        engines = numbers.listing([reference, *(cell.engine for cell in cells)])
        which = "" if all(cell.status == "ok" for cell in results.cells) else " that finished"
        return [f"The models{which} are the same: predictions are identical on {engines}."]
    if found["different"]:
        lead = "The models are not all the same, and a different one is not ranked"
    elif found[None] or found["unverified"]:
        lead = "The models were not all checked"
    else:
        lead = "The models agree"
    parts = [f"{VERDICTS[word]} on {_where(some, cells)}" for word, some in found.items() if some]
    summary = f"{lead}. Against {reference}, they are {'; '.join(parts)}."
    changes = [
        f"On {cell_title(c)}, {numbers.gain(results.workload_of(c).metric, c.parity.gain)}."
        for c in found["different"]
        if c.parity and c.parity.gain is not None
    ]
    if len(changes) > MOST_GAINS:
        changes[MOST_GAINS:] = ["The section on parity has the others."]
    return [" ".join([summary, *changes])]


def _where(some: Sequence[Cell], every: Sequence[Cell]) -> str:
    part, whole = (Counter(cell.engine for cell in cells) for cells in (some, every))
    return numbers.listing(
        engine if n == whole[engine] else f"{engine} ({n} of {whole[engine]} cells)"
        for engine, n in part.items()
    )


def _unfinished(cells: Sequence[Cell]) -> list[str]:
    """Count the cells that are not `ok`."""
    parts = []
    for status, ending in STATUSES.items():
        if ended := [cell for cell in cells if cell.status == status]:
            was = ("was " if len(ended) == 1 else "were ") if status == "unsupported" else ""
            who = numbers.listing(cell.engine for cell in ended)
            if len({cell.library for cell in ended}) == 1 < len({cell.library for cell in cells}):
                who += f" with {ended[0].library}"
            parts.append(f"{len(ended)} {was}{ending} ({who})")
    return [f"Of {numbers.count(len(cells), 'cell')}, {numbers.listing(parts)}."] if parts else []


def limitations(results: Results) -> list[str]:
    """What a reader must not conclude."""
    ran = [cell for cell in results.cells if ratios.timed(cell)]
    groups = comparison_groups(results)
    sentences = []
    if any(cell.status == "pending" for cell in results.cells):
        sentences.append("The run is unfinished: cells that lack samples are not ranked.")
    if results.sample_mode == "cold":
        sentences.append("Every sample had a fresh process, whose start-up is not in its time.")
    if results.hardware and (over := [cell for cell in ran if results.oversubscribed(cell)]):
        counts = numbers.listing(str(n) for n in sorted(cell.workers for cell in over))
        threads = max(cell.threads for cell in over)
        each = f" of {threads} threads" if threads > 1 else ""
        sentences.append(
            f"With {counts} workers{each}, workers outnumbered the machine's "
            f"{numbers.count(results.hardware.cores, 'core')}: those times show contention, "
            "not scaling."
        )
    if apart := [group for group in groups if len({cell.batch for cell in group.ranked}) > 1]:
        sentences.append(
            f"The cells of {numbers.listing((group.title for group in apart), 3)} did not all "
            "take turns, so a drift in the machine's speed may have favoured some."
        )
    return [*sentences, *speed_sentences.noise_warning(groups), *_hardware_limits(ran)]


def _hardware_limits(ran: Sequence[Cell]) -> list[str]:
    remote = [cell for cell in ran if cell.remote]
    if not remote:
        local = "Everything ran on one machine, so this says nothing about a cluster."
        return [local] if ran else []
    sentences = [
        f"The workers of {numbers.listing(cell.engine for cell in remote)} may have run on other "
        "hardware than the machine described here: those times compare set-ups, not engines alone."
    ]
    if one := [c for c in remote if c.workers > 1 and len({r.host for r in c.ranks}) == 1]:
        sentences.append(
            f"All workers of {numbers.listing(map(cell_title, one), 3)} were on one machine, "
            "so that says nothing about a cluster."
        )
    return sentences
