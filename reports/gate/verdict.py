"""The outcome of a comparison, as `compare --format json` prints it."""

from math import exp
from typing import Literal, Self

from pydantic import BaseModel, computed_field

from boostbench.reports.results import CellKey

Aspect = Literal["time", "memory", "quality", "parity"]
ASPECTS: tuple[Aspect, ...] = ("time", "memory", "quality", "parity")
Outcome = Literal["better", "worse", "unchanged", "unjudged"]
EXIT_CODES: dict[Outcome, int] = {"better": 0, "unchanged": 0, "worse": 1, "unjudged": 3}


class Change(BaseModel):
    """One aspect of one cell. `unchanged` means no measurable change, not proof of none."""

    verdict: Outcome
    base: float | str | None = None
    new: float | str | None = None
    ratio: float | None = None
    """New over base."""
    interval: tuple[float, float] | None = None
    detectable: float | None = None
    """The smallest measured change, as a fraction, that would have been called worse."""
    note: str | None = None
    losses: list[str] = []
    """For quality, each score that is worse."""
    groups: list[str] = []
    """For quality, the groups whose models are worse, the worst first."""

    @classmethod
    def of_cost(
        cls, sides: tuple[float, float], logs: tuple[float, float, float], threshold: float
    ) -> Self:
        """Judge a time or a size from the logarithms of its ratio's low end, value and high end."""
        low, ratio, high = (exp(min(value, 700)) for value in logs)
        verdict: Outcome = "unchanged"
        if low > 1 and ratio > 1 + threshold:
            verdict = "worse"
        elif high < 1 and ratio < 1 / (1 + threshold):
            verdict = "better"
        return cls(
            verdict=verdict,
            base=sides[0],
            new=sides[1],
            ratio=ratio,
            interval=(low, high),
            detectable=max(threshold, exp(min(logs[1] - logs[0], 700)) - 1),
        )


class CellComparison(BaseModel):
    name: str
    workload: str
    size: int | None
    library: str
    engine: str
    workers: int
    problem: str | None = None
    """Why the cell has no verdict."""
    skipped: str | None = None
    """Why it needs none: it is unsupported on both sides."""
    metric: str | None = None
    samples: tuple[int, int] = (0, 0)
    changes: dict[Aspect, Change] = {}
    explanation: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Outcome:
        own: list[Outcome] = ["unjudged"] if self.problem else []
        return _overall(own + [c.verdict for c in self.changes.values() if c.verdict != "unjudged"])

    @property
    def key(self) -> CellKey:
        return CellKey(self.workload, self.size, self.library, self.engine, self.workers)

    def aspects(self, verdict: Outcome) -> list[Aspect]:
        return [aspect for aspect, change in self.changes.items() if change.verdict == verdict]


class Difference(BaseModel):
    """A version, parameter or piece of hardware that the sides do not share."""

    what: str
    base: str
    new: str


class Comparison(BaseModel):
    format: int = 1
    base: str = "base"
    new: str = "new"
    paired: bool = False
    problem: str | None = None
    """Why nothing at all could be judged."""
    notes: list[str] = []
    differences: list[Difference] = []
    cells: list[CellComparison] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Outcome:
        return "unjudged" if self.problem else _overall([cell.verdict for cell in self.cells])

    @computed_field  # type: ignore[prop-decorator]
    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


def _overall(verdicts: list[Outcome]) -> Outcome:
    # A regression that was shown stands, whatever else is missing.
    ranked: tuple[Outcome, ...] = ("worse", "unjudged", "better")
    return next((verdict for verdict in ranked if verdict in verdicts), "unchanged")
