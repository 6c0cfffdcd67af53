"""Compare the ratios from samples in slices with those from whole samples of the same processes.

uv run python benchmarks/slices.py benchmarks/slices.toml
"""

import argparse
import random
import sys
from contextlib import ExitStack, closing
from math import exp, log
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

from boostbench.measure import rounds
from boostbench.measure.cell_runner import CellRunner
from boostbench.reports.analysis import ratios
from boostbench.reports.results import Cell
from boostbench.suite import plan, schema
from boostbench.suite.workload import prepare_workload

WARM_UPS, WHOLE = 1, 15


def measure(runners: list[CellRunner]) -> tuple[list[Cell], list[Cell]]:
    """Take a sliced round after every second whole one. Return the cells with each kind."""
    for runner in runners:
        runner.cold()
    for number in range(-WARM_UPS, WHOLE):
        for runner in random.sample(runners, len(runners)):
            rounds.sample([runner], 2 * number)
        if number >= 0 and number % 2 == 0:
            rounds.sample(runners, 2 * number + 1)
            for runner in runners:
                runner.check_slices()

    def only(cell: Cell, parity: int) -> Cell:
        if cell.reason:
            raise SystemExit(f"{cell.name}: {cell.reason}")
        if cell.unsliced and parity:
            print(f"{cell.name} took whole samples. {cell.unsliced}", file=sys.stderr)
        kept = [s for s in cell.samples if s.round >= 0 and s.round % 2 == parity]
        return cell.model_copy(update={"samples": kept})

    return [only(r.cell, 1) for r in runners], [only(r.cell, 0) for r in runners]


def scatter(a: Cell, b: Cell) -> float:
    return stdev(log(x.total / y.total) for x, y in ratios.paired_samples(a, b))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite")
    suite = schema.load(parser.parse_args().suite)
    work = prepare_workload(suite, next(iter(suite.workloads)), None)
    print("| over the reference | in slices | whole | a pair's deviation | seconds, slices/whole |")
    print("| --- | --- | --- | --- | --- |")
    leans = []
    for library in suite.libraries:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            runners = [
                stack.enter_context(closing(CellRunner(cell, work, suite, folder)))
                for cell in plan.cells(suite)
                # The known engines train XGBoost only.
                if cell.library == library and (library == "xgboost" or cell.kind != "class")
            ]
            (reference, *sliced), (whole_reference, *whole) = measure(runners)
        absolute = ratios.seconds(reference) / ratios.seconds(whole_reference)
        print(f"| {library}, `{reference.engine}` | | | | {absolute:.2f} |")
        for a, b in zip(sliced, whole, strict=True):
            pairs = (a, reference), (b, whole_reference)
            ours, theirs = (ratios.ratio(*pair, paired=True) for pair in pairs)
            deviations = " against ".join(f"{scatter(*pair):.3f}" for pair in pairs)
            absolute = ratios.seconds(a) / ratios.seconds(b)
            print(
                f"| {library}, `{a.engine}` | {ours} | {theirs} | {deviations} | {absolute:.2f} |"
            )
            leans.append(log(ours.value / theirs.value))
    higher = sum(lean > 0 for lean in leans)
    print(f"\nSliced over whole: {exp(fmean(leans)):.3f} on average, and higher in {higher}.")


if __name__ == "__main__":
    main()
