"""Compare the time to prepare each format with its own library's conversion to Parquet.

    python benchmarks/formats.py FOLDER [--rows N] [--turns N] [--only orc,delta]

The files are written to FOLDER once. Each sample is a new process with an empty cache, and the two
sides take turns. Imports are not timed. Preparing includes the checksum, the types and the split.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.orc
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from python_calamine import load_workbook
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from boostbench.datasets import vectors
from boostbench.datasets.prepare import prepare
from boostbench.datasets.spec import DataSpec

NUMBERS = [f"x{index}" for index in range(8)]


def made_up(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, len(NUMBERS))).round(4), columns=NUMBERS)
    frame["city"] = random.choice([f"city {index}" for index in range(50)], rows)
    return frame.assign(label=random.integers(0, 2, rows))


def write_vectors(frame: pd.DataFrame, path: str) -> None:
    values = pa.FixedSizeListArray.from_arrays(frame[NUMBERS].to_numpy().ravel(), len(NUMBERS))
    dense = pa.StructArray.from_arrays([np.ones(len(frame), np.int8), values], ["type", "values"])
    columns = {"x": dense.cast(vectors.VECTOR), "city": frame.city, "label": frame.label}
    pq.write_table(pa.table(columns), path)


def write_xlsx(frame: pd.DataFrame, path: str) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, frame.columns)
        for number, row in enumerate(frame.itertuples(index=False), 1):
            sheet.write_row(number, 0, row)


def read_xlsx(path: str) -> pa.Table:
    names, *rows = load_workbook(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    return pa.table([[row[at] for row in rows] for at in range(len(names))], names)


def write_libsvm(frame: pd.DataFrame, path: str) -> None:
    dump_svmlight_file(frame[NUMBERS].to_numpy(), frame.label.to_numpy(), path)


def read_libsvm(path: str) -> pa.Table:
    matrix, labels = load_svmlight_file(path)
    return pa.table([labels, *matrix.toarray(order="F").T], ["label", *NUMBERS])


Format = tuple[Callable[[pd.DataFrame, str], object], Callable[[str], pa.Table]]
FORMATS: dict[str, Format] = {
    "csv": (lambda frame, path: pyarrow.csv.write_csv(pa.table(frame), path), pyarrow.csv.read_csv),
    "parquet": (pd.DataFrame.to_parquet, pq.read_table),
    "vectors.parquet": (write_vectors, pq.read_table),
    "delta": (
        lambda frame, path: write_deltalake(path, frame),
        lambda path: pa.table(DeltaTable(path).scan()),
    ),
    "orc": (pd.DataFrame.to_orc, pyarrow.orc.read_table),
    "arrow": (pd.DataFrame.to_feather, lambda path: pa.ipc.open_file(path).read_all()),
    "jsonl": (
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
        pyarrow.json.read_json,
    ),
    "libsvm": (write_libsvm, read_libsvm),
    "xlsx": (write_xlsx, read_xlsx),
}


def sample(side: str, name: str, path: str) -> None:
    """Print the seconds that one side takes, and this process's peak memory in MB."""
    for module in ("boostbench.datasets.pipeline.local", "pyarrow.dataset", "filelock"):
        import_module(module)
    with TemporaryDirectory(dir=Path(path).parent) as folder:
        os.environ["BOOSTBENCH_CACHE"] = folder
        start = time.perf_counter()
        if side == "ours":
            prepare(DataSpec(data=path, target="label"))
        else:
            pq.write_table(FORMATS[name][1](path), f"{folder}/table.parquet")
        seconds = time.perf_counter() - start
    # Not getrusage, whose peak is inherited from the parent process.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(seconds, int(peak) / 1024)


def measure(name: str, path: Path, turns: int) -> str:
    samples: dict[str, list[list[float]]] = {"ours": [], "library": []}
    for turn in range(turns):
        for side in sorted(samples, reverse=turn % 2 == 1):
            output = subprocess.check_output([sys.executable, __file__, "sample", side, name, path])
            samples[side].append([float(word) for word in output.split()])
    ours, library = (np.array(each) for each in samples.values())
    ratios = ours[:, 0] / library[:, 0]
    (our_time, our_peak), (time_, peak) = np.median(ours, axis=0), np.median(library, axis=0)
    ratio = f"{statistics.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
    return line([name, f"{our_time:.2f}", f"{time_:.2f}", ratio, f"{our_peak:.0f}", f"{peak:.0f}"])


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--turns", type=int, default=5, help="0 only writes the files")
    parser.add_argument("--only", default=",".join(FORMATS))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print(line(["format", "prepare, s", "library, s", "ratio", "prepare, MB", "library, MB"]))
    for name in options.only.split(","):
        path = options.folder.absolute() / f"{options.rows}.{name}"
        if not path.exists():
            FORMATS[name][0](made_up(options.rows), str(path))
        if options.turns:
            print(measure(name, path, options.turns), flush=True)


if __name__ == "__main__":
    sample(*sys.argv[2:]) if sys.argv[1:2] == ["sample"] else main()
