"""Compare two runs, cell by cell."""

from collections import Counter
from collections.abc import Collection
from math import exp, isfinite
from statistics import median
from typing import NamedTuple

from boostbench.errors import InputError
from boostbench.reports.analysis.ranking import workload_of
from boostbench.reports.regression import explain, quality, sequential, thresholds, unpaired
from boostbench.reports.regression.verdict import (
    ASPECTS,
    Aspect,
    CellComparison,
    Change,
    Comparison,
)
from boostbench.reports.render import numbers
from boostbench.reports.results import Cell, CellKey, Results

FALSE_ALARMS = 0.01
"""For the whole suite: the cells share it."""
MEMORY_SHARE = 0.1


class Limits(NamedTuple):
    """The smallest changes that are called worse, as fractions of the base's value."""

    time: float = 0.03
    memory: float = 0.10
    quality: float | None = None
    """Only a workload's own."""


def compare(base: Results, new: Results, judged: Collection[Aspect] = ASPECTS) -> Comparison:
    """Judge `new` against `base`. Aspects that are not `judged` are shown, but decide nothing."""
    before, after = _by_key(base, "base"), _by_key(new, "new")
    cells = {
        key: _outline(base, new, before.get(key), after.get(key)) for key in {**after, **before}
    }
    sound = {key: (before[key], after[key]) for key, cell in cells.items() if cell.metric}
    comparison = Comparison(
        paired=bool(new.partner) and new.partner == base.id,
        problem=None
        if any(not c.skipped for c in cells.values())
        else "No cell ran on either side.",
        differences=explain.differences(base, new),
        cells=list(cells.values()),
    )
    limits = {key: limits_of(sides[1], base, new) for key, sides in sound.items()}
    timer = _paired_times if comparison.paired else _stored_times
    times = timer(sound, limits, time_level(len(cells)))
    excuses = _excuses(base, new, judged)
    # The engines of a workload and library mostly train one model, so they count once.
    level = FALSE_ALARMS / max(len({key[:3] for key in sound}), 1)
    for key, sides in sound.items():
        cell = cells[key]
        both = quality.Side(base, sides[0]), quality.Side(new, sides[1])
        scores = quality.judge(*both, limits[key].quality, level)
        cell.changes = {
            "time": times.get(key, Change(verdict="unjudged", note="too few samples")),
            "memory": thresholds.memory(*sides, limits[key].memory, memory_level(len(cells))),
            "quality": scores,
            "parity": thresholds.parity(*sides, scores.verdict == "better" and both[1].lead() >= 0),
        }
        for aspect in excuses:
            cell.changes[aspect].verdict = "unjudged"
            cell.changes[aspect].detectable = None
        cell.problem = _lost(cell, excuses)
        if "quality" not in excuses:
            cell.problem = quality.outdated(*both) or cell.problem
    for key, sides in sound.items():
        cells[key].explanation = explain.cell(cells[key], sides, comparison.cells)
    comparison.notes = list(dict.fromkeys(excuses.values()))
    if "time" not in excuses and not comparison.paired and times:
        comparison.notes += _drift_notes(base, new, [sound[key] for key in times])
    return comparison


def time_level(cells: int) -> float:
    return FALSE_ALARMS * (1 - MEMORY_SHARE) / max(cells, 1)


def memory_level(cells: int) -> float:
    return FALSE_ALARMS * MEMORY_SHARE / max(cells, 1)


def limits_of(cell: Cell, *runs: Results) -> Limits:
    """The defaults, overridden by what each run's suite sets for the cell's workload."""
    limits = Limits()
    for results in runs:
        own = workload_of(results, cell).thresholds
        limits = limits._replace(**own.model_dump(exclude_none=True))
    return limits


def _by_key(results: Results, side: str) -> dict[CellKey, Cell]:
    counts = Counter(cell.key for cell in results.cells)
    if twice := next((cell for cell in results.cells if counts[cell.key] > 1), None):
        raise InputError(f'The {side} run holds the cell "{twice.name}" twice. Remove one.')
    return {cell.key: cell for cell in results.cells}


def _outline(
    base: Results, new: Results, before: Cell | None, after: Cell | None
) -> CellComparison:
    """Name the cell, and give it a metric only if its two sides can be compared."""
    cell = after or before
    assert cell is not None
    names = cell.model_dump(include={"workload", "size", "library", "engine", "workers"})
    outline = CellComparison(name=cell.name, **names)
    if all(side is None or side.status == "unsupported" for side in (before, after)):
        outline.skipped = cell.reason or "unsupported"
    elif before is None or after is None:
        outline.problem = f"The {'new' if before else 'base'} run lacks this cell."
    elif problem := _broken(before, "base") or _broken(after, "new"):
        outline.problem = problem
    elif _other_data(base, new, before, after):
        outline.problem = "The two runs used different data, or split it differently."
        if reason := quality.outdated(quality.Side(base, before), quality.Side(new, after)):
            outline.problem += f" {reason}"
    else:
        outline.metric = workload_of(new, after).metric
        outline.samples = len(before.samples), len(after.samples)
    return outline


def _broken(cell: Cell, side: str) -> str | None:
    if cell.status != "ok":
        cause = f": {cell.reason}" if cell.reason else "."
        return f'Its status in the {side} run is "{cell.status}"{cause}'
    if not all(isfinite(sample.total) and sample.total > 0 for sample in cell.samples):
        return f"The {side} run holds a time that is not a positive number."
    return None


def _other_data(base: Results, new: Results, before: Cell, after: Cell) -> bool:
    prints = workload_of(base, before).fingerprint, workload_of(new, after).fingerprint
    if all(prints):
        return prints[0] != prints[1]
    return bool(before.rows and after.rows) and before.rows != after.rows


def _stored_times(
    sound: dict[CellKey, unpaired.Sides], limits: dict[CellKey, Limits], level: float
) -> dict[CellKey, Change]:
    keys = [key for key, sides in sound.items() if min(len(c.samples) for c in sides) > 0]
    changes = unpaired.times(
        [sound[key] for key in keys], [limits[key].time for key in keys], level
    )
    return dict(zip(keys, changes, strict=True))


def _paired_times(
    sound: dict[CellKey, unpaired.Sides], limits: dict[CellKey, Limits], level: float
) -> dict[CellKey, Change]:
    changes = {}
    for key, sides in sound.items():
        base, new = ([sample.total for sample in cell.samples] for cell in sides)
        if min(len(base), len(new)) >= sequential.PAIRS:
            changes[key] = sequential.time(base, new, limits[key].time, level)
            if not sequential.settled(base, new, limits[key].time, level):
                changes[key].note = "sampling ended before the verdict was clear"
    return changes


def _excuses(base: Results, new: Results, judged: Collection[Aspect]) -> dict[Aspect, str]:
    """The aspects that are not judged in any cell, each with the reason."""
    excuses: dict[Aspect, str] = {}
    if bool(base.suite.get("cold")) != bool(new.suite.get("cold")):
        excuses["time"] = "Only one run was made with --cold, so times are not judged."
    if base.hardware and new.hardware:
        machines = [f"{h.cpu}, {h.cores} cores" for h in (base.hardware, new.hardware)]
        if machines[0] != machines[1]:
            excuses["time"] = excuses["memory"] = (
                f"The runs are from different hardware ({' against '.join(machines)}), so times "
                "and memory are not judged. `compare --run` measures both sides on one machine."
            )
    if base.reference != new.reference:
        excuses["parity"] = "The runs have different reference engines, so parity is not judged."
    left_out = [aspect for aspect in ASPECTS if aspect not in judged]
    return excuses | dict.fromkeys(
        left_out, f"Shown but not judged, as asked: {', '.join(left_out)}."
    )


def _lost(cell: CellComparison, excuses: Collection[Aspect]) -> str | None:
    """A gate must not pass because what it judges is absent."""
    if "time" not in excuses and cell.changes["time"].verdict == "unjudged":
        return "There are too few samples to judge its time."
    for aspect, name in (("quality", cell.metric), ("parity", "parity verdict")):
        change = cell.changes[aspect]  # type: ignore[index]
        if aspect not in excuses and (change.base is None) != (change.new is None):
            return f"The {'base' if change.base is None else 'new'} run has no {name} for it."
    return None


def _drift_notes(base: Results, new: Results, cells: list[unpaired.Sides]) -> list[str]:
    notes = []
    shifts = [shift for sides in cells if (shift := unpaired.probe_shift(sides)) is not None]
    if shifts:
        notes.append(
            f"A fixed probe took {exp(median(shifts)):.2f}× as long in the new run. "
            "The intervals allow for that drift."
        )
    if busy := [sides[1].name for sides in cells if unpaired.contended(sides)]:
        notes.append(
            f"Other work competed for the cores, so the times of {numbers.listing(busy)} say "
            "little. `compare --run` measures both sides under the same load."
        )
    if len(shifts) < len(cells):
        notes.append(
            "Some cells have no probe of the machine that they ran on. Their drift is taken from "
            f"the other cells or, with few cells, put at {exp(unpaired.BLIND_DRIFT):.1f}×."
        )
    if not (base.hardware and new.hardware):
        notes.append("A run does not name its hardware. The times assume that it was the same.")
    return notes
