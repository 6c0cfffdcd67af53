"""How long each cell takes, and where the time goes."""

from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.ranking import ComparisonGroup, cell_title
from boostbench.reports.components import charts, table_values
from boostbench.reports.components.layout import Panel, Sheet, left_out
from boostbench.reports.render import numbers
from boostbench.reports.render.document import (
    Block,
    Bullets,
    Details,
    Figure,
    Heading,
    Paragraph,
    Value,
)
from boostbench.reports.render.figure import MUTED, plot
from boostbench.reports.results import Cell

FOLDED_FIGURES = 18
REPEATS = {
    "warm": "The first is cold. The later ones are warm",
    "cold": "The first is listed apart. The later ones are cold as well",
}
STEPS = {
    "read": "reading",
    "meet": "waiting",
    "bin": "binning",
    "boost": "boosting",
    "save": "saving",
}
UNSPLIT = "fit, not split"
# Neighbours differ in lightness as well as in hue, and no colour is an engine's.
COLOURS = {
    "scheduling": "#882255",
    "reading": "#ddcc77",
    "waiting": "#aa4499",
    "binning": "#44aa99",
    "boosting": "#332288",
    "saving": "#999933",
    UNSPLIT: "#9aa3ad",
    "predicting": "#eeaabb",
}
START_UP: dict[str, Any] = {
    "facecolor": "#f4f7fa",
    "edgecolor": "#9aa3ad",
    "hatch": "////",
    "linewidth": 0,
}


def section(sheet: Sheet) -> list[Block]:
    timed = [cell for cell in sheet.cells if ratios.timed(cell)]
    if not timed:
        return []
    panels = [panel for panel in sheet.panels if any(map(ratios.timed, panel.cells))]
    drawn = [panel for panel in panels if panel in sheet.drawn]
    rest = [panel for panel in panels if panel not in drawn]
    others = [_samples(sheet, panel) for panel in rest[:FOLDED_FIGURES]]
    return [
        Heading("Time"),
        Paragraph(
            f"A sample is one fit and one prediction of the test rows. {REPEATS[sheet.heat]}, and "
            "are given as mean ± standard deviation. A ratio above 1 is slower, and a grey one "
            "shows no measurable difference.",
            "muted",
        ),
        *filter(None, (kind(sheet, panel) for panel in drawn for kind in (_samples, _from_cold))),
        *([Details(f"Figures for {len(others)} more", others)] if others else []),
        *left_out(len(drawn) + len(others), len(panels), "workloads and sizes"),
        *sheet.table(sheet.cells, lambda cell: _times(sheet, cell)),
        *_caveats(sheet),
        Heading("Where the time goes", level=3),
        Paragraph(
            "Mean seconds of a sample, on the worker that took longest. Scheduling is the part of "
            "a fit that no worker accounts for, which includes rows moved by the engine itself. "
            "Waiting is for the other workers. Start-up is paid once.",
            "muted",
        ),
        *(_steps(panel) for panel in drawn),
        *sheet.undrawn(),
        *sheet.table(timed, _step_times),
        *_binning(sheet),
    ]


def _times(sheet: Sheet, cell: Cell) -> dict[str, str | Value]:
    lineup = sheet.lineup(cell)
    return {
        sheet.heat: table_values.time(cell),
        f"vs {sheet.results.reference}": table_values.ratio(lineup.against_reference(cell)),
        "samples": numbers.value(len(cell.samples) or None),
        "start-up": numbers.value(cell.startup, numbers.seconds),
        "cold run": numbers.value(cell.cold.total if cell.cold else None, numbers.seconds),
        "from cold": numbers.value(ratios.from_cold(cell), numbers.seconds),
        "model": table_values.model(lineup, cell),
    }


def _caveats(sheet: Sheet) -> list[Block]:
    cells: dict[tuple[str, str], list[Cell]] = {}
    for cell in sheet.cells:
        for caveat in cell.caveats:
            cells.setdefault((cell.engine, caveat), []).append(cell)
    items = [
        f"{engine} with {numbers.listing(c.library for c in some)}, "
        f"on {numbers.listing((c.workload for c in some), 4)}: {caveat}"
        for (engine, caveat), some in cells.items()
    ]
    return [Paragraph("Where the work was not the same:"), Bullets(items)] if items else []


def _samples(sheet: Sheet, panel: Panel) -> Figure:
    def draw(axes: Axes) -> None:
        charts.samples(axes, cells, [sheet.looks[cell.engine] for cell in cells])
        breaks = [(cell.library, cell.workers) for cell in cells]
        charts.rows(axes, [panel.name(cell) for cell in cells], "seconds", breaks)

    cells = panel.cells
    alt = "; ".join(f"{panel.name(c)}: {table_values.time(c).text or c.status}" for c in cells)
    return plot(f"{panel.title}: time to fit and predict", alt, draw, charts.height(len(cells), 1))


def _from_cold(sheet: Sheet, panel: Panel) -> Figure | None:
    def draw(axes: Axes) -> None:
        looks = [sheet.looks[cell.engine] for cell in cells]
        charts.bars(axes, totals, looks, [numbers.seconds(total) for total in totals])
        axes.barh(range(len(cells)), [cell.startup or 0.0 for cell in cells], 0.64, **START_UP)
        charts.rows(axes, names, "seconds", [(cell.library, cell.workers) for cell in cells])
        charts.legend(axes, {"start-up": Patch(**START_UP), "cold run": Patch(color=MUTED)})

    cells = [cell for cell in panel.cells if ratios.timed(cell) and ratios.from_cold(cell)]
    if not cells:
        return None
    totals = [ratios.from_cold(cell) or 0.0 for cell in cells]
    names = [panel.name(cell) for cell in cells]
    alt = "; ".join(f"{name}: {numbers.seconds(t)}" for name, t in zip(names, totals, strict=True))
    return plot(f"{panel.title}: time from cold", alt, draw, charts.height(len(cells), 1))


def split(cell: Cell) -> dict[str, float]:
    """Divide the mean warm time into steps, which add up to fit and predict."""
    fit = fmean(sample.fit for sample in cell.samples)
    seen = {
        step: fmean(sample.phases.get(phase, 0.0) for sample in cell.samples)
        for phase, step in STEPS.items()
        if any(phase in sample.phases for sample in cell.samples)
    }
    rest = max(0.0, fit - sum(seen.values()))
    steps = {"scheduling": rest, **seen} if "boosting" in seen else {**seen, UNSPLIT: rest}
    return steps | {"predicting": fmean(sample.predict for sample in cell.samples)}


def _step_times(cell: Cell) -> dict[str, str | Value]:
    steps = split(cell)
    times = {"start-up": cell.startup} | {step: steps.get(step) for step in COLOURS}
    return {step: numbers.value(time, "{:,.2f} s".format) for step, time in times.items()}


def _steps(panel: Panel) -> Figure:
    def draw(axes: Axes) -> None:
        unit = "seconds of a sample (+ start-up)"
        ends = [0.0] * len(cells)
        key = {}
        for step, colour in COLOURS.items():
            if any(lengths := [steps.get(step, 0.0) for steps in splits]):
                axes.barh(range(len(cells)), lengths, 0.66, ends, color=colour, linewidth=0)
                ends = [end + length for end, length in zip(ends, lengths, strict=True)]
                key[step] = Patch(color=colour)
        # Drawn to scale, start-up would often leave no room for the steps.
        for y, cell in enumerate(cells):
            if cell.startup is not None:
                charts.aside(axes, y, f"+ {numbers.seconds(cell.startup)}")
        breaks = [(cell.library, cell.workers) for cell in cells]
        charts.rows(axes, [panel.name(cell) for cell in cells], unit, breaks)
        axes.set_xlim(0, 1.02 * max(ends) or 1)
        charts.legend(axes, key)

    cells = [cell for cell in panel.cells if ratios.timed(cell)]
    splits = [split(cell) for cell in cells]
    longest = numbers.listing(max(steps, key=steps.__getitem__) for steps in splits)
    alt = f"Stacked bars of the steps. The longest step of a sample is {longest}."
    return plot(f"{panel.title}: where the time goes", alt, draw, charts.height(len(cells), 2))


def _binning(sheet: Sheet) -> list[Block]:
    items = [item for lineup in sheet.lineups for item in _gains(lineup)]
    return [Details("How much of each lead comes from binning", [Bullets(items)])] if items else []


def _gains(lineup: ComparisonGroup) -> list[str]:
    contest = lineup.contest()
    if contest is None:
        return []
    best = contest.cells[0]
    said = []
    for cell, margin in zip(contest.cells[1:], contest.margins, strict=True):
        if not margin.above_one:
            continue
        lead = ratios.warm(cell).mean - ratios.warm(best).mean
        start = f"{cell_title(best)} is {numbers.seconds(lead)} ahead of {cell.engine}"
        ours, theirs = split(best).get("binning"), split(cell).get("binning")
        if ours is None or theirs is None:
            hidden = best if ours is None else cell
            said.append(f"{start}. {hidden.engine} does not let its binning be timed apart.")
        else:
            share = f"{(theirs - ours) / lead:.0%}" if theirs > ours else "none"
            both = f"{numbers.seconds(ours)} against {numbers.seconds(theirs)}"
            said.append(f"{start}. Binning ({both}) accounts for {share} of that.")
    return said
