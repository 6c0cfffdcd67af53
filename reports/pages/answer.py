"""The verdicts of a run, as `answer.json` holds them."""

import json
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from boostbench.reports.analysis import libraries
from boostbench.reports.analysis.ranking import ComparisonGroup, comparison_groups
from boostbench.reports.results import Cell, Results

FILE = "answer.json"


def as_json(results: Results) -> bytes:
    groups = comparison_groups(results)
    engines = [entry for group in groups for entry in _engines(group)]
    gaps = [
        _workload(each.scored.xgboost)
        | {"metric": each.workload.metric, "gap": each.gap}
        | {"interval": each.interval, "verdict": each.verdict}
        for each in libraries.comparisons(groups)
    ]
    return json.dumps({"engines": engines, "libraries": gaps}, indent=1).encode()


def _engines(group: ComparisonGroup) -> Iterator[dict[str, Any]]:
    for a, b in combinations(group.ranked, 2):
        where = {"library": a.library, "workers": a.workers, "a": a.engine, "b": b.engine}
        warm = group.timing.warm(a, b) if group.sample_mode == "warm" else None
        for time, ratio in ("warm", warm), ("cold", group.timing.cold(a, b)):
            if ratio:
                found = {"ratio": ratio.value, "interval": ratio.interval, "verdict": ratio.verdict}
                yield _workload(a) | where | {"time": time} | found


def _workload(cell: Cell) -> dict[str, Any]:
    return {"workload": cell.workload} | ({} if cell.size is None else {"size": cell.size})
