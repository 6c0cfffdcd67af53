"""What a workload shows of XGBoost against LightGBM, in words."""

from dataclasses import replace

from boostbench.reports.analysis.libraries import LibraryComparison
from boostbench.reports.analysis.ranking import rank
from boostbench.reports.components import table_values
from boostbench.reports.components.findings import Finding, standing
from boostbench.reports.render import numbers


def choice(comparison: LibraryComparison, engine: str) -> Finding:
    """`engine` says where the libraries were timed."""
    ranking = rank(comparison.timed, comparison.timing.warm)
    assert ranking is not None
    first, second = (numbers.library(cell.library) for cell in ranking.cells)
    better = numbers.library(comparison.verdict)
    if ranking.verdict == "same":
        claim = {
            "undecided": "neither library is shown to be more accurate, and they are equally fast",
            "same": "use XGBoost or LightGBM: they are equally accurate, and equally fast",
        }.get(better, f"use {better}: it is the more accurate library, and they are equally fast")
        claim += f" on {engine}"
    elif ranking.verdict == "undecided":
        accuracy = {
            "undecided": "neither library is shown to be more accurate",
            "same": "XGBoost and LightGBM are equally accurate",
        }.get(better, f"use {better}: it is the more accurate library")
        claim = f"{accuracy}. It is undecided which is faster on {engine}"
    else:
        claim = {
            "undecided": f"neither library is shown to be more accurate, and {first} is faster",
            "same": f"use {first}: it is as accurate as {second}, and faster",
            first: f"use {first}: it is more accurate than {second}, and faster",
            second: f"{second} is more accurate, but {first} is faster",
        }[better] + f" on {engine},"
    return replace(standing(ranking, lambda cell: numbers.library(cell.library)), claim=claim)


def gap(comparison: LibraryComparison) -> Finding:
    metric = comparison.workload.metric
    ours, theirs = (table_values.plain_score(cell, metric).text for cell in comparison.scored)
    return Finding(
        f"{numbers.metric(metric)} is {ours} for XGBoost and {theirs} for LightGBM, and on the "
        f"same rows the gap is {numbers.gap(comparison.gap, comparison.interval)}"
    )


def time_to_score(comparison: LibraryComparison, precision: float) -> Finding | None:
    if (race := comparison.race()) is None:
        return None
    worse, reached = race
    (sooner, first), (later, second) = sorted(reached.items(), key=lambda item: item[1].seconds)
    goal = f"{numbers.library(worse.library)}'s final {numbers.metric(comparison.workload.metric)}"
    early, late = (f"{numbers.seconds(s.seconds)} (round {s.round})" for s in (first, second))
    sooner, later = numbers.library(sooner), numbers.library(later)
    # A lead within the noise of the samples, or within the precision, shows nothing.
    low, high = comparison.time.interval or (0, 1)
    if not low or second.seconds / first.seconds <= max(1 + precision, (high / low) ** 0.5):
        times = f"{sooner} after about {early}, and {later} after {late}"
        return Finding(f"neither is shown to reach {goal} sooner: {times}")
    goal = goal.replace(f"{sooner}'s", "its")
    return Finding(f"{sooner} reaches {goal} sooner: after about {early}, against {late}")
