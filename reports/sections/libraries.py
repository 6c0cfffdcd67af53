"""XGBoost against LightGBM."""

from matplotlib.axes import Axes

from boostbench.reports.analysis import libraries
from boostbench.reports.analysis.libraries import LibraryComparison
from boostbench.reports.analysis.ranking import workload_title
from boostbench.reports.components import charts, table_values
from boostbench.reports.components.run_cells import MOST_WORKLOADS, RunCells, omitted_note, table
from boostbench.reports.render import numbers
from boostbench.reports.render.document import Block, Figure, Heading, Row, Value, muted
from boostbench.reports.render.figure import MUTED, label, plot

# Neither is the colour of a built-in engine.
LINES = {"xgboost": ("#332288", "-"), "lightgbm": ("#117733", "--")}
GAP = (
    "The gap is XGBoost's score less LightGBM's, on the same test rows. Its interval covers the "
    "choice of those rows, and holds for all workloads together. It is for these parameters and "
    "this seed: tuning may change which library is ahead."
)
CURVES = (
    "Rounds are not timed one by one. Each gets an equal share of the time spent boosting, and the "
    "rest of a sample is counted in full, so the seconds are estimates."
)


def section(run: RunCells) -> list[Block]:
    if not (comparisons := libraries.comparisons(run.groups)):
        return []
    raced = [comparison for comparison in comparisons if comparison.race()]
    return [
        Heading("XGBoost against LightGBM"),
        muted(GAP),
        *table(map(_scores, comparisons)),
        *table(map(_times, comparisons)),
        *([muted(CURVES)] if raced else []),
        *map(_curves, raced[:MOST_WORKLOADS]),
        *omitted_note(MOST_WORKLOADS, len(raced), "workloads and sizes"),
    ]


def _scores(comparison: LibraryComparison) -> Row:
    metric = comparison.workload.metric
    return {
        "workload": workload_title(comparison.scored.xgboost),
        "metric": numbers.metric(metric),
        **{numbers.library(c.library): table_values.score(c, metric) for c in comparison.scored},
        "gap": Value(numbers.gap(comparison.gap, comparison.interval), comparison.gap),
        "the same within": numbers.digits(comparison.negligible, 2),
        "more accurate": numbers.library(comparison.verdict),
    }


def _times(comparison: LibraryComparison) -> Row:
    cell = comparison.timed.xgboost
    return {
        "workload": workload_title(cell),
        "timed on": f"{cell.engine}, {numbers.count(cell.workers, 'worker')}",
        **{numbers.library(c.library): table_values.time(c) for c in comparison.timed},
        "XGBoost vs LightGBM": table_values.ratio(comparison.time),
        "verdict": table_values.verdict(comparison.time),
    }


def _curves(comparison: LibraryComparison) -> Figure:
    def draw(axes: Axes) -> None:
        key = {}
        for cell in comparison.timed:
            _, seconds, scores = zip(*libraries.stages(cell), strict=True)
            colour, style = LINES[cell.library]
            (key[numbers.library(cell.library)],) = axes.plot(seconds, scores, style, color=colour)
            axes.plot(*reached[cell.library][1:], "o", color=colour)
        key[goal] = axes.axhline(libraries.stages(worse)[-1].score, color=MUTED, linewidth=0.6)
        axes.set_xlim(left=0)
        axes.set_xlabel(f"estimated seconds on {label(worse.engine, 20)}")
        axes.set_ylabel(f"{label(metric)} on the test rows")
        charts.legend(axes, key)

    race = comparison.race()
    assert race is not None
    worse, reached = race
    metric = numbers.metric(comparison.workload.metric)
    goal = f"{numbers.library(worse.library)}'s final score"
    times = (f"{numbers.library(n)} after {numbers.seconds(s.seconds)}" for n, s in reached.items())
    alt = f"{goal} is reached by {numbers.listing(times)}."
    return plot(f"{workload_title(worse)}: {metric} against seconds", alt, draw, 3.3)
