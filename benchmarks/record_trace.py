"""Take turns of unchanged code, as `compare --run` does, and print their times for calibrate.py.

uv run python benchmarks/record_trace.py quick --cells xgboost-local,lightgbm-spark > trace.csv
"""

import argparse
import csv
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from boostbench.compare.interleave import take_turn
from boostbench.measure.cell_runner import CellRunner
from boostbench.suite import plan, schema
from boostbench.suite.workload import prepare_workload


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite")
    parser.add_argument("--cells", required=True, help="LIBRARY-ENGINE, with commas")
    parser.add_argument("--turns", type=int, default=12)
    options = parser.parse_args()
    suite, names = schema.load(options.suite), options.cells.split(",")
    work = prepare_workload(suite, next(iter(suite.workloads)), None)
    cells = [cell for cell in plan.cells(suite) if cell.workload == work.name]
    trace = csv.writer(sys.stdout, lineterminator="\n")
    trace.writerow(["cell", "turn", "side", "seconds", "probe", "cpu"])
    with TemporaryDirectory() as folder:
        pairs = [
            [CellRunner(cell.model_copy(deep=True), work, suite, Path(folder)) for _ in range(2)]
            for cell in cells
            if f"{cell.library}-{cell.engine}" in names
        ]
        for turn in range(options.turns):
            for pair in pairs:
                earlier = len(pair[0].cell.samples)
                take_turn(pair, turn)
                for side, runner in zip(("base", "new"), pair, strict=True):
                    if problem := runner.cell.reason or runner.cell.unsliced:
                        sys.exit(f"{runner.cell.name}: {problem}")
                    for sample in runner.cell.samples[earlier:]:
                        times = f"{sample.total:.4f}", f"{sample.probe:.4f}", sample.cpu
                        trace.writerow([runner.cell.name, turn, side, *times])


if __name__ == "__main__":
    main()
