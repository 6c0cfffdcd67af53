"""Workloads of many models: how their scores spread, and which are the worst."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from boostbench.reports.analysis.grouping import grouped
from boostbench.reports.analysis.ranking import scored, workload_title
from boostbench.reports.components import charts, table_values
from boostbench.reports.components.run_cells import RunCells, WorkloadCells, table
from boostbench.reports.render import numbers
from boostbench.reports.render.document import Block, Figure, Heading, Row, Value, muted
from boostbench.reports.render.figure import INK, label, plot
from boostbench.reports.results import Cell, ModelScore

WORST = 10
MOST_NAMED = 50
QUANTILES = {"lowest": 0, "lower quartile": 25, "median": 50, "upper quartile": 75, "highest": 100}


def section(run: RunCells) -> list[Block]:
    cells = [cell for cell in run.finished if cell.models]
    if not cells:
        return []
    shown = [cell for workload in run.workloads for cell in _one_per_library(run, workload)]
    worst = [_row(run, c, m) for c in shown for m, _ in _worst_models(run, c)]
    folds = [_row(run, c, m) for c in shown if _has_folds(run, c) for m in c.chosen_models.values()]
    constant = [_row(run, c, m) for c in shown for m in _constant_models(c)]
    return [
        Heading("Many models"),
        muted("Each group, fold or point of a grid has a model and a score of its own."),
        *run.figures(_spread, _worst),
        *run.table(cells, lambda cell: _quantiles(run, cell)),
        *_subsection("The folds", folds),
        *_subsection("The worst models", worst),
        *_subsection("Models that predict one value", constant),
        *_unscored(run, shown),
    ]


def _subsection(title: str, rows: Sequence[Row]) -> list[Block]:
    return [Heading(title, level=3), *table(rows)] if rows else []


def _ranked(run: RunCells, cell: Cell) -> list[tuple[ModelScore, float]]:
    """The models that have a score, the worst first."""
    workload = run.group_of(cell).workload
    scores = [(model, scored(model.metrics, workload.metric)) for model in cell.models]
    known = [(model, score) for model, score in scores if score is not None]
    return sorted(known, key=lambda pair: pair[1], reverse=not workload.higher_is_better)


def _worst_models(run: RunCells, cell: Cell) -> list[tuple[ModelScore, float]]:
    chosen = cell.chosen_models.values() if cell.point or _has_folds(run, cell) else ()
    winners = {model.name for model in chosen}
    return [pair for pair in _ranked(run, cell) if pair[0].name not in winners][:WORST]


def _has_folds(run: RunCells, cell: Cell) -> bool:
    return bool(run.group_of(cell).workload.folds)


def _constant_models(cell: Cell) -> list[ModelScore]:
    """The largest, since a model of a few rows may well have nothing to split."""
    constant = [model for model in cell.models if model.constant]
    return sorted(constant, key=lambda model: -model.rows.train)[:MOST_NAMED]


def _one_per_library(run: RunCells, workload: WorkloadCells) -> list[Cell]:
    """The reference, where it ran: the other engines would repeat its lists."""
    cells = [cell for cell in workload.finished if cell.models]
    return [
        min(peers, key=lambda cell: cell.engine != run.results.reference)
        for peers in grouped(cells, lambda cell: cell.library)
    ]


def _quantiles(run: RunCells, cell: Cell) -> Row:
    scores = [score for _, score in _ranked(run, cell)]
    row: Row = {"scored": Value(f"{len(scores):,} of {len(cell.models):,}", len(scores))}
    row["metric"] = numbers.metric(run.group_of(cell).workload.metric)
    for name, share in QUANTILES.items() if scores else ():
        row[name] = numbers.value(float(np.percentile(scores, share)), numbers.score)
    return row


def _row(run: RunCells, cell: Cell, model: ModelScore) -> Row:
    metric = run.group_of(cell).workload.metric
    row: Row = {
        **run.key_columns(cell),
        "engine": cell.engine,
        "model": model.name,
        "training rows": numbers.value(model.rows.train),
        "test rows": numbers.value(model.rows.test),
        numbers.metric(metric): table_values.score(model, metric),
    }
    if (coverage := scored(model.metrics, "coverage")) is not None:
        row["coverage"] = numbers.value(coverage, numbers.score)
    return row


def _unscored(run: RunCells, cells: Sequence[Cell]) -> list[Block]:
    rows: list[Row] = []
    for cell in cells:
        metric = run.group_of(cell).workload.metric
        without = [model for model in cell.models if scored(model.metrics, metric) is None]
        rows += [
            {
                "workload": workload_title(cell),
                "library": cell.library,
                "count": numbers.value(len(models)),
                "why": models[0].reason or "No cause was recorded.",
                "models": numbers.listing((model.name for model in models), MOST_NAMED),
            }
            for models in grouped(without, lambda model: model.reason)
        ]
    return _subsection("Models without a score", rows)


def _spread(run: RunCells, workload: WorkloadCells) -> Figure | None:
    def draw(axes: Axes) -> None:
        for y, (cell, scores) in enumerate(spreads):
            colour = run.styles[cell.engine].colour
            offsets = np.random.default_rng(0).uniform(-0.28, 0.28, len(scores))
            alpha = max(0.08, min(0.7, 40 / len(scores)))
            axes.plot(scores, y + offsets, ".", color=colour, alpha=alpha, markersize=4)
            low, median, high = np.percentile(scores, [25, 50, 75])
            (half,) = axes.plot([low, high], [y, y], color=INK, linewidth=1)
            (middle,) = axes.plot(median, y, "|", color=INK, markersize=10)
        charts.label_rows(axes, [workload.name(cell) for cell, _ in spreads], label(name))
        charts.legend(axes, {"median": middle, "middle half of the models": half})

    every = [(cell, [score for _, score in _ranked(run, cell)]) for cell in workload.finished]
    spreads = [(cell, scores) for cell, scores in every if scores]
    if not spreads:
        return None
    name = numbers.metric(workload.record.metric)
    alt = "; ".join(
        f"{workload.name(cell)}: from {numbers.score(min(scores))} to {numbers.score(max(scores))}"
        for cell, scores in spreads
    )
    height = charts.height(len(spreads), 1)
    return plot(f"{workload.title}: {name} of each model", alt, draw, height)


def _worst(run: RunCells, workload: WorkloadCells) -> Figure | None:
    cells = _one_per_library(run, workload)
    if not cells or not (worst := _worst_models(run, cell := cells[0])):
        return None
    colour = run.styles[cell.engine].colour
    bars = [charts.Bar(label(m.name), numbers.value(s, numbers.score), colour) for m, s in worst]
    unit = label(numbers.metric(workload.record.metric))
    return charts.bars(f"{workload.title}: the worst models of {cell.library}", unit, bars)
