"""Workloads of many models: how their scores spread, and which are the worst."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from boostbench.reports.analysis.ranking import grouped, scored, workload_title
from boostbench.reports.components import charts, table_values
from boostbench.reports.components.layout import Panel, Sheet, table
from boostbench.reports.render import numbers
from boostbench.reports.render.document import Block, Figure, Heading, Paragraph, Value
from boostbench.reports.render.figure import INK, label, plot
from boostbench.reports.results import Cell, ModelScore

WORST = 10
MOST_NAMED = 50
QUANTILES = {"lowest": 0, "lower quartile": 25, "median": 50, "upper quartile": 75, "highest": 100}


def section(sheet: Sheet) -> list[Block]:
    cells = [cell for cell in sheet.finished if cell.models]
    if not cells:
        return []
    figures = [kind(sheet, panel) for panel in sheet.drawn for kind in (_spread, _worst)]
    shown = [cell for panel in sheet.panels for cell in _one_a_library(sheet, panel)]
    worst = [_row(sheet, c, m) for c in shown for m, _ in _worst_models(sheet, c)]
    constant = [_row(sheet, c, m) for c in shown for m in _constant_models(c)]
    return [
        Heading("Many models"),
        Paragraph("Each group, or point of a grid, has a model and a score of its own.", "muted"),
        *filter(None, figures),
        *sheet.undrawn(),
        *sheet.table(cells, lambda cell: _quantiles(sheet, cell)),
        *([Heading("The worst models", level=3), *table(worst)] if worst else []),
        *(
            [Heading("Models that predict one value", level=3), *table(constant)]
            if constant
            else []
        ),
        *_unscored(sheet, shown),
    ]


def _ranked(sheet: Sheet, cell: Cell) -> list[tuple[ModelScore, float]]:
    """The models that have a score, the worst first."""
    workload = sheet.lineup(cell).workload
    scores = [(model, scored(model.metrics, workload.metric)) for model in cell.models]
    known = [(model, score) for model, score in scores if score is not None]
    return sorted(known, key=lambda pair: pair[1], reverse=not workload.higher_is_better)


def _worst_models(sheet: Sheet, cell: Cell) -> list[tuple[ModelScore, float]]:
    winners = {model.name for model in cell.chosen_models.values()} if cell.point else set()
    return [pair for pair in _ranked(sheet, cell) if pair[0].name not in winners][:WORST]


def _constant_models(cell: Cell) -> list[ModelScore]:
    """The largest, since a model of a few rows may well have nothing to split."""
    constant = [model for model in cell.models if model.constant]
    return sorted(constant, key=lambda model: -model.rows.train)[:MOST_NAMED]


def _one_a_library(sheet: Sheet, panel: Panel) -> list[Cell]:
    """The reference, where it ran: the other engines would repeat its lists."""
    cells = [cell for cell in panel.finished if cell.models]
    return [
        min(peers, key=lambda cell: cell.engine != sheet.results.reference)
        for peers in grouped(cells, lambda cell: cell.library)
    ]


def _quantiles(sheet: Sheet, cell: Cell) -> dict[str, str | Value]:
    scores = [score for _, score in _ranked(sheet, cell)]
    return {
        "scored": Value(f"{len(scores):,} of {len(cell.models):,}", len(scores)),
        "metric": numbers.metric(sheet.lineup(cell).workload.metric),
        **{
            name: numbers.value(
                float(np.percentile(scores, share)) if scores else None, numbers.score
            )
            for name, share in QUANTILES.items()
        },
    }


def _row(sheet: Sheet, cell: Cell, model: ModelScore) -> dict[str, str | Value]:
    metric = sheet.lineup(cell).workload.metric
    return sheet.where(cell) | {
        "engine": cell.engine,
        "model": model.name,
        "training rows": numbers.value(model.rows.train),
        "test rows": numbers.value(model.rows.test),
        numbers.metric(metric): table_values.score(model, metric),
    }


def _unscored(sheet: Sheet, cells: Sequence[Cell]) -> list[Block]:
    rows: list[dict[str, str | Value]] = []
    for cell in cells:
        metric = sheet.lineup(cell).workload.metric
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
    return [Heading("Models without a score", level=3), *table(rows)] if rows else []


def _spread(sheet: Sheet, panel: Panel) -> Figure | None:
    def draw(axes: Axes) -> None:
        for y, (cell, scores) in enumerate(spreads):
            colour = sheet.looks[cell.engine].colour
            apart = np.random.default_rng(0).uniform(-0.28, 0.28, len(scores))
            faint = max(0.08, min(0.7, 40 / len(scores)))
            axes.plot(scores, y + apart, ".", color=colour, alpha=faint, markersize=4)
            low, median, high = np.percentile(scores, [25, 50, 75])
            (half,) = axes.plot([low, high], [y, y], color=INK, linewidth=1)
            (middle,) = axes.plot(median, y, "|", color=INK, markersize=10)
        charts.rows(axes, [panel.name(cell) for cell, _ in spreads], label(name))
        charts.legend(axes, {"median": middle, "middle half of the models": half})

    every = [(cell, [score for _, score in _ranked(sheet, cell)]) for cell in panel.finished]
    spreads = [(cell, scores) for cell, scores in every if scores]
    if not spreads:
        return None
    name = numbers.metric(panel.workload.metric)
    alt = "; ".join(
        f"{panel.name(cell)}: from {numbers.score(min(scores))} to {numbers.score(max(scores))}"
        for cell, scores in spreads
    )
    return plot(f"{panel.title}: {name} of each model", alt, draw, charts.height(len(spreads), 1))


def _worst(sheet: Sheet, panel: Panel) -> Figure | None:
    def draw(axes: Axes) -> None:
        looks = [sheet.looks[cell.engine]] * len(worst)
        scores = [score for _, score in worst]
        charts.bars(axes, scores, looks, [numbers.score(score) for score in scores])
        name = numbers.metric(panel.workload.metric)
        charts.rows(axes, [label(model.name) for model, _ in worst], label(name))

    cells = _one_a_library(sheet, panel)
    if not cells or not (worst := _worst_models(sheet, cell := cells[0])):
        return None
    alt = "; ".join(f"{model.name}: {numbers.score(score)}" for model, score in worst)
    title = f"{panel.title}: the worst models of {cell.library}"
    return plot(title, alt, draw, charts.height(len(worst)))
