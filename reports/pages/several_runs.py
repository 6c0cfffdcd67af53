"""Several runs on one page."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from matplotlib.axes import Axes

from boostbench.reports.analysis import ratios as stats
from boostbench.reports.analysis.matching import CrossRunParity, Run, same_data
from boostbench.reports.analysis.ranking import grouped, sample_mode, verdict, workload_of
from boostbench.reports.components import charts, table_values
from boostbench.reports.components.layout import Panel, Sheet, left_out, table
from boostbench.reports.pages import table as spreadsheet
from boostbench.reports.render import files, numbers
from boostbench.reports.render.document import (
    Block,
    Bullets,
    Callout,
    Details,
    Document,
    Figure,
    Heading,
    Paragraph,
    Table,
    Value,
)
from boostbench.reports.render.figure import plot
from boostbench.reports.results import Cell, CellKey, Results
from boostbench.reports.sections import failures, overview, parity, reproduce

MOST_FIGURES = 12
Columns = dict[str, str | Value]
Across = Sequence[tuple[Run, Cell]]
"""One cell, in each run that has it."""


def write(runs: Sequence[Run], likenesses: Sequence[CrossRunParity], folder: Path) -> None:
    """Write report.html, report.md with its pictures, and results.csv."""
    files.save(document(runs, likenesses), folder, "report")
    rows = [{"run": run.source, **row} for run in runs for row in spreadsheet.records(run.results)]
    files.store({"results.csv": spreadsheet.as_csv(rows)}, folder)


def document(runs: Sequence[Run], likenesses: Sequence[CrossRunParity]) -> Document:
    across = _across(runs)
    sheet = Sheet(Results(cells=[cells[0][1] for cells in across.values()]))

    def by_cell(columns: Callable[[Across], Columns]) -> list[Block]:
        # Every run gets its column, in order, whichever run the first row comes from.
        blank: Columns = dict.fromkeys((run.name for run in runs), "")
        return sheet.table(sheet.cells, lambda cell: blank | columns(across[cell.key]))

    return Document(
        f"{len(runs)} runs side by side",
        [
            answer(runs, likenesses),
            *table(map(_origin, runs)),
            *_versions(runs),
            Heading("Time"),
            Paragraph("Fit and predict, as mean ± standard deviation. Above 1 is slower.", "muted"),
            *(_samples(sheet, panel, across) for panel in sheet.panels[:MOST_FIGURES]),
            *left_out(MOST_FIGURES, len(sheet.panels), "workloads and sizes"),
            *by_cell(_times),
            Heading("Quality and memory"),
            *by_cell(_scores),
            *_parity(sheet, likenesses),
            *(block for run in runs for block in _own(run)),
        ],
    )


def answer(runs: Sequence[Run], likenesses: Sequence[CrossRunParity]) -> Callout:
    said = [
        _models(run, [like for like in likenesses if like.match.run is run]) for run in runs[1:]
    ]
    ratios: dict[tuple[str, str], list[float]] = {}
    for cells in _across(runs).values():
        for run, base_run, ratio in _ratios(cells):
            ratios.setdefault((run.name, base_run.name), []).append(ratio.value)
    said += [
        f"On the {numbers.count(len(factors), 'cell')} that they share, {name} took "
        f"{numbers.span(factors)} as long as {base}."
        for (name, base), factors in ratios.items()
    ]
    limit = (
        "The runs were measured at different moments, so no winner is named between them. "
        "For a verdict on a change, use boostbench compare."
    )
    if len({run.results.hardware.model_dump_json() for run in runs if run.results.hardware}) > 1:
        limit = f"The hardware differs. {limit}"
    rest: list[Block] = [Bullets(said[1:])] if said[1:] else []
    return Callout([Paragraph(said[0]), *rest, Paragraph(limit, "muted")])


def _models(run: Run, likenesses: Sequence[CrossRunParity]) -> str:
    if not likenesses:
        return f"No model of {run.name} has one on the same data in an earlier run to compare with."
    bases = numbers.listing(likeness.match.base_run.name for likeness in likenesses)
    counts = Counter(likeness.verdict for likeness in likenesses)
    cells = numbers.count(len(likenesses), "cell")
    if set(counts) == {"identical"}:
        return f"On the same data, {run.name} gives identical models to {bases} ({cells})."
    found = numbers.listing(f"{word} in {n}" for word, n in counts.items())
    return f"Of {cells} on the same data as {bases}, the model of {run.name} is {found}."


def _across(runs: Sequence[Run]) -> dict[CellKey, Across]:
    every = [(run, cell) for run in runs for cell in run.results.cells]
    return {cells[0][1].key: cells for cells in grouped(every, lambda pair: pair[1].key)}


def _ratios(cells: Across) -> list[tuple[Run, Run, stats.Ratio]]:
    """Each run's time over that of the first run that timed the cell on the same data."""
    timed = [(run, cell) for run, cell in cells if stats.timed(cell)]
    return [
        (run, timed[0][0], stats.apart(cell, timed[0][1]))
        for run, cell in timed[1:]
        if same_data(run, cell, *timed[0])
    ]


def _origin(run: Run) -> Columns:
    git = run.results.git
    return {
        "run": run.name,
        "source": run.source,
        "suite": run.results.name,
        "measured": overview.origin(run.results),
        "commit": f"{git.commit[:10]}{', changed' * git.dirty}" if git else "",
    }


def _versions(runs: Sequence[Run]) -> list[Block]:
    names = sorted({name for run in runs for name in run.results.versions})
    rows = [[name, *(run.results.versions.get(name, "") for run in runs)] for name in names]
    changed = [row for row in rows if len(set(row[1:])) > 1]
    header = ["package", *(run.name for run in runs)]
    return [Table(header, changed, "Versions that differ")] if changed else []


def _times(cells: Across) -> Columns:
    columns: Columns = {
        run.name: table_values.time(cell)
        if stats.timed(cell)
        else table_values.judgement(cell.status)
        for run, cell in cells
    }
    for run, base_run, ratio in _ratios(cells):
        columns[f"{run.name} vs {base_run.name}"] = Value(numbers.ratio(ratio), ratio.value)
    notes = [f"a different model in {run.name}" for run, c in cells if verdict(c) == "different"]
    notes += [f"other {what} in {run.name}" for run, c in cells for what in _changed(run, c, cells)]
    return columns | {"note": "; ".join(notes)}


def _changed(run: Run, cell: Cell, cells: Across) -> list[str]:
    """What the cell does not share with its namesake in the first run that has one."""

    def terms(run: Run, cell: Cell) -> dict[str, object]:
        return {
            "data": workload_of(run.results, cell).fingerprint,
            "parameters": cell.params,
            "threads": cell.threads,
            "--cold setting": sample_mode(run.results),
        }

    ours, first = terms(run, cell), terms(*cells[0])
    return [what for what in ours if ours[what] and first[what] and ours[what] != first[what]]


def _scores(cells: Across) -> Columns:
    metric = workload_of(cells[0][0].results, cells[0][1]).metric
    return {
        **{run.name: table_values.score(cell, metric) for run, cell in cells},
        "metric": numbers.metric(metric),
        **{f"{r.name} memory": numbers.value(c.peak_memory, numbers.memory) for r, c in cells},
    }


def _samples(sheet: Sheet, panel: Panel, across: dict[CellKey, Across]) -> Figure:
    def draw(axes: Axes) -> None:
        charts.samples(axes, cells, [sheet.looks[cell.engine] for cell in cells])
        charts.rows(axes, names, "seconds", [cell.key for cell in cells])

    pairs = [pair for cell in panel.cells for pair in across[cell.key]]
    cells = [cell for _, cell in pairs]
    names = [f"{panel.name(cell)} · {run.name}" for run, cell in pairs]
    times = (table_values.time(cell).text or cell.status for cell in cells)
    alt = "; ".join(f"{name}: {time}" for name, time in zip(names, times, strict=True))
    return plot(f"{panel.title}: time to fit and predict", alt, draw, charts.height(len(cells), 1))


def _parity(sheet: Sheet, likenesses: Sequence[CrossRunParity]) -> list[Block]:
    def row(likeness: CrossRunParity) -> Columns:
        match = likeness.match
        base = f"{match.base.engine}, {numbers.count(match.base.workers, 'worker')}"
        renamed = f"{match.base.workload}, " * (match.base.workload != match.cell.workload)
        columns = parity.columns(likeness.parity)
        return {
            **sheet.where(match.cell),
            "cell": f"{match.run.name}: {match.cell.engine}",
            "against": f"{match.base_run.name}: {renamed}{base}",
            **columns,
            "verdict": table_values.judgement(likeness.verdict),
            "why": likeness.doubt or columns.get("why", ""),
        }

    key = Paragraph(parity.VERDICTS, "muted")
    return [Heading("Parity between runs"), key, *table(map(row, likenesses))] if likenesses else []


def _own(run: Run) -> list[Block]:
    sheet = Sheet(run.results)
    return [
        Heading(f"{run.name.capitalize()} on its own"),
        overview.callout(run.results),
        *(
            Details(heading.text, blocks)
            for heading, *blocks in filter(
                None, (failures.section(sheet), reproduce.section(sheet))
            )
            if isinstance(heading, Heading)
        ),
    ]
