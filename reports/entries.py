"""The entries that tables of cells have in common."""

from boostbench.reports import stats, words
from boostbench.reports.document import Tone, Value
from boostbench.reports.lineup import Lineup, scored, verdict
from boostbench.reports.results import Cell

TONES: dict[str | None, Tone | None] = {
    "identical": "good",
    "equivalent": None,
    "different": "bad",
    "failed": "bad",
    "timeout": "bad",
    "unavailable": "bad",
}


def time(cell: Cell) -> Value:
    if not stats.timed(cell):
        return Value("")
    warm = stats.warm(cell)
    return Value(words.spread(warm), warm.mean)


def ratio(of: stats.Ratio | None) -> Value:
    """A ratio, greyed where it shows no measurable difference."""
    if of is None:
        return Value("")
    return Value(words.ratio(of), of.value, None if of.above_one or of.below_one else "muted")


def score(cell: Cell, metric: str) -> Value:
    return words.value(scored(cell.metrics, metric), words.score)


def model(lineup: Lineup, cell: Cell) -> Value:
    """The cell's parity or, if it has no model, its status."""
    if cell.status == "ok" and cell is lineup.reference:
        return Value("reference", tone="muted")
    return judgement(verdict(cell) if cell.status == "ok" else cell.status)


def judgement(word: str | None) -> Value:
    return Value(word or "not checked", tone=TONES.get(word, "muted"))


def cause(cell: Cell) -> str:
    unknown = "The run ended first." if cell.status == "pending" else "No cause was recorded."
    return " ".join((cell.reason or unknown).split())
