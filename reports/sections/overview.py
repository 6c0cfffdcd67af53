"""The answer, and the table that it sums up."""

from dataclasses import replace

from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.ranking import ComparisonGroup, Ranking, verdict
from boostbench.reports.components import findings, speed_sentences, table_values
from boostbench.reports.components.layout import Sheet, table
from boostbench.reports.render import numbers
from boostbench.reports.render.document import Block, Bullets, Callout, Paragraph, Value
from boostbench.reports.results import FAST, STOCK, Results

ENGINES = {
    "local": "is the plain library in one process, given as many cores",
    "beam": "is the fast path on Apache Beam",
    "spark": "is the fast path on Apache Spark",
    "beam-rows": "is Beam's stock recipe, with rows as elements",
    "spark-ml": "is Spark's stock recipe, a Spark ML pipeline",
    "class": "is an engine of the suite's own",
}


def section(sheet: Sheet) -> list[Block]:
    compared = any(lineup.contest() for lineup in sheet.lineups) and len(sheet.lineups) > 1
    rows = [_row(sheet, lineup) for lineup in sheet.lineups]
    return [
        Paragraph(origin(sheet.results), "muted"),
        callout(sheet.results),
        *(table(rows, f"Each of the {len(rows):,} comparisons") if compared else []),
        Paragraph(_key(sheet), "muted"),
    ]


def callout(results: Results) -> Callout:
    first, *rest = findings.findings(results)
    limits = " ".join(findings.limits(results))
    return Callout(
        [
            Paragraph(first),
            *([Bullets(rest)] if rest else []),
            *([Paragraph(limits, "muted")] if limits else []),
        ]
    )


def origin(results: Results) -> str:
    parts = [f"{results.started:%Y-%m-%d %H:%M %Z}".strip()] if results.started else []
    parts.append(numbers.count(len(results.cells), "cell"))
    if len(counts := {cell.workers for cell in results.cells}) == 1:
        parts.append(numbers.count(counts.pop(), "worker"))
    if hardware := results.hardware:
        parts.append(f"{hardware.cpu}, {numbers.count(hardware.cores, 'core')}")
    return " · ".join(parts)


def _row(sheet: Sheet, lineup: ComparisonGroup) -> dict[str, str | Value]:
    return sheet.where(lineup.cells[0]) | {
        f"fastest, {sheet.heat}": _outcome(sheet, lineup.contest(), "fewer than two to rank"),
        "of the fast paths": _outcome(sheet, lineup.contest(FAST)),
        "of the stock recipes": _outcome(sheet, lineup.contest(STOCK)),
        "from cold, one run": _cold(lineup),
        "models": _models(lineup),
    }


def _outcome(sheet: Sheet, contest: Ranking | None, absent: str = "") -> Value:
    if contest is None:
        return Value(absent, tone="muted")
    if contest.winner is None:
        return Value(speed_sentences.outcome(contest), tone="muted")
    return Value(speed_sentences.outcome(contest), colour=sheet.looks[contest.winner.engine].colour)


def _cold(lineup: ComparisonGroup) -> str:
    cold = sorted((time, c.engine) for c in lineup.ranked if (time := ratios.from_cold(c)))
    return ", ".join(f"{engine} {numbers.seconds(time)}" for time, engine in cold)


def _models(lineup: ComparisonGroup) -> Value:
    """The worst verdict and, unless all engines have it, whose it is."""
    cells = [c for c in lineup.cells if c.status == "ok" and c is not lineup.reference]
    for word in ("different", None, "unverified", "equivalent", "identical"):
        if engines := [cell.engine for cell in cells if verdict(cell) == word]:
            entry = table_values.judgement(word)
            whose = f" on {numbers.listing(engines)}" * (len(engines) < len(cells))
            return replace(entry, text=entry.text + whose)
    return Value("")


def _key(sheet: Sheet) -> str:
    families = {cell.engine: cell.family for cell in sheet.cells}
    names = [f"{name} {ENGINES[kind]}" for name, kind in families.items() if kind in ENGINES]
    said = [f"{'; '.join(names)}."] if names else []
    if set(FAST) & set(families.values()):
        said.append("On a fast path, the engine places the workers and they read their own data.")
    said.append(
        "A cell is one engine on one workload, library and worker count, and a comparison is "
        "between the cells that differ only in engine."
    )
    if any(lineup.contest() for lineup in sheet.lineups):
        said.append(f"Brackets hold {ratios.CONFIDENCE:.0%} intervals.")
    return " ".join(said)
