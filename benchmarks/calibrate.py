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

from boostbench.reports.gate import judge, paired_time, unpaired_time
from boostbench.reports.results import Cell, Sample

CELLS, TURNS = 12, 6
SLOWDOWNS = (1.05, 1.1, 1.2, 1.5, 2)
THRESHOLD, LEVEL = judge.Limits().time, judge.time_level(CELLS)


class Timing(NamedTuple):
    seconds: float
    probe: float | None = None
    cpu: float | None = None

    def slowed(self, factor: float) -> "Timing":
        return Timing(self.seconds * factor, self.probe, self.cpu and self.cpu * factor)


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
        """Each turn is one block, split among the sides in the order that the gate samples them."""
        cells: list[Sides] = [([], []) for _ in range(CELLS)]
        for sides in cells:
            timings = (timing for _ in range(TURNS) for timing in self.block(2 * paired_time.PAIRS))
            for pair in range(TURNS * paired_time.PAIRS):
                for side in paired_time.order(pair // paired_time.PAIRS):
                    sides[side].append(next(timings))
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
            timing = Timing(float(row["seconds"]), float(row["probe"]), float(row["cpu"]))
            cells[row["cell"]][row["turn"]][row["side"] == "new"].append(timing)
        recorded = [list(turns.values()) for turns in cells.values() if len(turns) >= TURNS]
        self.cells = [recorded[n % len(recorded)] for n in range(CELLS)]
        self.random = random

    def in_turns(self) -> list[Sides]:
        """Both sides ran the same code, so either may be the base."""
        cells: list[Sides] = [([], []) for _ in range(CELLS)]
        for sides, turns in zip(cells, self.cells, strict=True):
            for turn in self.random.sample(turns, TURNS):
                for side, timings in zip(sides, self.random.sample(turn, 2), strict=True):
                    side.extend(timings)
        return cells

    def unpaired(self, repeats: int) -> list[Sides]:
        """A run of a cell is one process for every 5 samples, from any moment of the trace."""
        cells: list[Sides] = [([], []) for _ in range(CELLS)]
        for sides, turns in zip(cells, self.cells, strict=True):
            for n, turn in enumerate(self.random.sample(turns, 2 * repeats // paired_time.PAIRS)):
                sides[n % 2].extend(self.random.choice(turn))
        return cells


def paired_gate(base: list[float], new: list[float], level: float = LEVEL) -> bool:
    for pairs in range(paired_time.PAIRS, len(base) + 1, paired_time.PAIRS):
        arguments = base[:pairs], new[:pairs], THRESHOLD, level
        if paired_time.settled(*arguments):
            break
    return paired_time.time(*arguments).verdict == "worse"


def stored_gate(cells: list[Sides]) -> list[bool]:
    def cell(timings: list[Timing]) -> Cell:
        samples = [Sample(total=t, fit=t, predict=0, probe=p, cpu=c) for t, p, c in timings]
        return Cell(workload="", library="", engine="", workers=1, samples=samples)

    changes = unpaired_time.times(
        [(cell(a), cell(b)) for a, b in cells], [THRESHOLD] * len(cells), LEVEL
    )
    return [change.verdict == "worse" for change in changes]


def threshold_rule(fraction: float, base: list[float], new: list[float]) -> bool:
    """pytest-benchmark's `--benchmark-compare-fail=mean:5%`."""
    return fmean(new) > (1 + fraction) * fmean(base)


def asv_rule(base: list[float], new: list[float]) -> bool:
    """asv's `compare`: medians over 1.1× apart, and a rank test, which needs over 5 samples."""
    return median(new) > 1.1 * median(base) and bool(mannwhitneyu(base, new).pvalue < 0.002)


def each(rule: Callable[[list[float], list[float]], bool]) -> Rule:
    def seconds(timings: list[Timing]) -> list[float]:
        return [timing.seconds for timing in timings]

    return lambda cells: [rule(seconds(base), seconds(new)) for base, new in cells]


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
        ("**paired gate**, at most 30 pairs", each(paired_gate), in_turns),
        ("asv's rule, 30 pairs in turns", each(asv_rule), in_turns),
        ("**stored gate**, 5 samples", stored_gate, five),
        ("**stored gate**, 10 samples", stored_gate, ten),
        ("pytest-benchmark, `mean:5%`, 10 samples", each(partial(threshold_rule, 0.05)), ten),
        ("pytest-benchmark, `mean:10%`, 10 samples", each(partial(threshold_rule, 0.1)), ten),
        ("asv's rule, 10 samples", each(asv_rule), ten),
    ]:
        print(f"| {name} |", " | ".join(f"{rate:.1%}" for rate in rates(rule, suites)), "|")


if __name__ == "__main__":
    main()
