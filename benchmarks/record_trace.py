"""Print the turns of paired runs of unchanged code as one trace, for calibrate.py.

uv run python benchmarks/record_trace.py DIR... > trace.csv
"""

import csv
import sys
from pathlib import Path

from boostbench.reports.gate.paired_time import PAIRS
from boostbench.reports.results import Results


def main() -> None:
    trace = csv.writer(sys.stdout, lineterminator="\n")
    trace.writerow(["cell", "turn", "side", "seconds", "probe", "cpu"])
    for run, folder in enumerate(map(Path, sys.argv[1:])):
        for side in ("base", "new"):
            for cell in Results.load(folder / side).cells:
                for n, sample in enumerate(cell.samples if cell.status == "ok" else []):
                    times = f"{sample.total:.4f}", f"{sample.probe:.4f}", sample.cpu
                    trace.writerow([cell.name, f"{run}-{n // PAIRS}", side, *times])


if __name__ == "__main__":
    main()
