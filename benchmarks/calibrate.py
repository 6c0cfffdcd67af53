"""Replay the gates, and the usual rules, on recorded times of unchanged code.

    uv run python benchmarks/calibrate.py tests/reports/gate/timing-noise.csv

A trace is either one series of back-to-back times, or the turns of real cells that
record_trace.py collects. A false alarm is any cell of 12 called worse. A slowdown is multiplied
into one cell, and is caught if that cell is called worse.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean, median
from typing import NamedTuple

from scipy.stats import mannwhitneyu

from boostbench.reports.analysis.grouping import grouped
from boostbench.reports.gate import judge, paired_time, unpaired_time
from boostbench.reports.gate.verdict import Change
from boostbench.reports.results import Cell, Sample

CELLS, TURNS, PAIRS = 12, paired_time.MAX_TURNS, paired_time.MIN_PAIRS
# A cell with fewer turns than this says too little of how its processes differ.
MIN_RECORDED = 6
SLOWDOWNS = (1.05, 1.1, 1.2, 1.5, 2)
THRESHOLD, LEVEL = judge.Limits().time, judge.time_level(CELLS)


class Timing(NamedTuple):
    seconds: float
    probe: float | None = None
    cpu: float | None = None
    turn: int = 0
    engine: str = ""

    def slowed(self, factor: float) -> "Timing":
        return self._replace(seconds=self.seconds * factor, cpu=self.cpu and self.cpu * factor)


Sides = tuple[list[Timing], list[Timing]]
Rule = Callable[[list[Sides]], list[bool]]


class Series:
    """Back-to-back times, resampled in circular blocks, which keep the drift within them."""

    def __init__(self, rows: list[dict[str, str]], random: Random) -> None:
        self.timings = [Timing(float(row["wall_s"])) for row in rows]
        self.random = random

    def block(self, size: int) -> list[Timing]:
        start = self.random.randrange(len(self.timings))
        return [self.timings[(start + n) % len(self.timings)] for n in range(size)]

    def in_turns(self) -> list[Sides]:
        """Each turn is one block, whose times go to the sides alternately."""
        cells: list[Sides] = [([], []) for _ in range(CELLS)]
        for sides in cells:
            for turn in range(TURNS):
                for n, timing in enumerate(self.block(2 * PAIRS)):
                    sides[(n + turn) % 2].append(timing._replace(turn=turn))
        return cells

    def unpaired(self, repeats: int) -> list[Sides]:
        """Each run is one block, split among the cells round by round."""
        base, new = self.block(CELLS * repeats), self.block(CELLS * repeats)
        return [(base[cell::CELLS], new[cell::CELLS]) for cell in range(CELLS)]


class Turns:
    """Turns of real cells. The cells are used over again to fill the suite."""

    def __init__(self, rows: list[dict[str, str]], random: Random) -> None:
        cells: dict[str, dict[str, Sides]] = defaultdict(lambda: defaultdict(lambda: ([], [])))
        for row in rows:
            measured = (float(row[key]) for key in ("seconds", "probe", "cpu"))
            timing = Timing(*measured, engine=row["cell"].split("-")[-2])
            cells[row["cell"]][row["turn"]][row["side"] == "new"].append(timing)
        recorded = [list(turns.values()) for turns in cells.values() if len(turns) >= MIN_RECORDED]
        self.cells = [recorded[n % len(recorded)] for n in range(CELLS)]
        self.random = random

    def in_turns(self) -> list[Sides]:
        """Both sides ran the same code, so either may be the base."""
        cells: list[Sides] = [([], []) for _ in range(CELLS)]
        for sides, turns in zip(cells, self.cells, strict=True):
            # A turn is used again only after all the others: a repeat would hide the scatter.
            drawn = (turn for _ in range(TURNS) for turn in self.random.sample(turns, len(turns)))
            for number, turn in zip(range(TURNS), drawn, strict=False):
                for side, timings in zip(sides, self.random.sample(turn, 2), strict=True):
                    side.extend(timing._replace(turn=number) for timing in timings)
        return cells

    def unpaired(self, repeats: int) -> list[Sides]:
        """A run of a cell is as many processes as hold its samples, from any moment."""
        cells: list[Sides] = [([], []) for _ in range(CELLS)]
        for sides, turns in zip(cells, self.cells, strict=True):
            unused = self.random.sample(turns, len(turns))
            for side in sides:
                while len(side) < repeats:
                    side.extend(self.random.choice(unused.pop())[: repeats - len(side)])
        return cells


def paired_gate(base: list[Timing], new: list[Timing], level: float = LEVEL) -> bool:
    turns = [
        [(a.seconds, b.seconds) for a, b in pairs]
        for pairs in grouped(zip(base, new, strict=True), lambda pair: pair[0].turn)
    ]
    for count in range(1, len(turns) + 1):
        if paired_time.settled(turns[:count], THRESHOLD, level):
            break
    return paired_time.time(turns[:count], THRESHOLD, level).verdict == "worse"


def stored_changes(cells: list[Sides]) -> list[Change]:
    def cell(number: int, timings: list[Timing]) -> Cell:
        samples = [Sample(total=t, fit=t, predict=0, probe=p, cpu=c) for t, p, c, *_ in timings]
        # The cells come from different moments, so none may vouch for another's machine.
        name, engine = str(number), timings[0].engine
        return Cell(workload=name, library="", engine=engine, workers=1, samples=samples)

    sides = [(cell(n, base), cell(n, new)) for n, (base, new) in enumerate(cells)]
    return unpaired_time.times(sides, [THRESHOLD] * len(cells), LEVEL)


def stored_gate(cells: list[Sides]) -> list[bool]:
    return [change.verdict == "worse" for change in stored_changes(cells)]


def threshold_rule(fraction: float, base: list[Timing], new: list[Timing]) -> bool:
    """pytest-benchmark's `--benchmark-compare-fail=mean:5%`."""
    return fmean(t.seconds for t in new) > (1 + fraction) * fmean(t.seconds for t in base)


def asv_rule(base: list[Timing], new: list[Timing]) -> bool:
    """asv's `compare`: medians over 1.1× apart, and a rank test, which needs over 5 samples."""
    before, after = ([timing.seconds for timing in side] for side in (base, new))
    return median(after) > 1.1 * median(before) and bool(mannwhitneyu(before, after).pvalue < 0.002)


def each(rule: Callable[[list[Timing], list[Timing]], bool]) -> Rule:
    return lambda cells: [rule(*sides) for sides in cells]


def rates(
    rule: Rule, suites: Sequence[list[Sides]], slowdowns: Sequence[float] = SLOWDOWNS
) -> list[float]:
    """The share of suites with a false alarm, then the share in which each slowdown is caught."""

    def caught(suite: list[Sides], index: int, factor: float) -> bool:
        base, new = suite[index]
        slowed = base, [timing.slowed(factor) for timing in new]
        # Only the stored gate looks at a cell's neighbours.
        others = suite[:index] + suite[index + 1 :] if rule is stored_gate else []
        return rule([slowed, *others])[0]

    alarms = fmean(any(rule(suite)) for suite in suites)
    power = (fmean(caught(s, n % CELLS, f) for n, s in enumerate(suites)) for f in slowdowns)
    return [alarms, *power]


def load(path: Path, seed: int = 0) -> Series | Turns:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return (Turns if "cell" in rows[0] else Series)(rows, Random(seed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--suites", type=int, default=1000)
    options = parser.parse_args()
    trace = load(options.trace)
    in_turns = [trace.in_turns() for _ in range(options.suites)]
    five, ten = ([trace.unpaired(n) for _ in range(options.suites)] for n in (5, 10))
    print("| rule | false alarms |", " | ".join(f"+{f - 1:.0%}" for f in SLOWDOWNS), "|")
    print("| --- |" + " --: |" * (len(SLOWDOWNS) + 1))
    for name, rule, suites in [
        (f"**paired gate**, at most {TURNS} turns", each(paired_gate), in_turns),
        ("asv's rule, on all those pairs", each(asv_rule), in_turns),
        ("**stored gate**, 5 samples", stored_gate, five),
        ("**stored gate**, 10 samples", stored_gate, ten),
        ("pytest-benchmark, `mean:5%`, 10 samples", each(partial(threshold_rule, 0.05)), ten),
        ("pytest-benchmark, `mean:10%`, 10 samples", each(partial(threshold_rule, 0.1)), ten),
        ("asv's rule, 10 samples", each(asv_rule), ten),
    ]:
        print(f"| {name} |", " | ".join(f"{rate:.1%}" for rate in rates(rule, suites)), "|")
    unjudged = fmean(c.verdict == "unjudged" for suite in five for c in stored_changes(suite))
    print(f"\nWith 5 samples, the stored gate gives no verdict on {unjudged:.1%} of cells.")


if __name__ == "__main__":
    main()
