"""Says what was understood of the data, and what would be run, before anything is."""

from boostbench.reports.analysis.ranking import cell_title
from boostbench.reports.render.document import Block, Bullets, Paragraph, Table
from boostbench.reports.results import Cell
from boostbench.suite.workload import PreparedWorkload

SHOWN = 12


def data_summary(work: PreparedWorkload) -> list[Block]:
    data = work.data
    rows = ", ".join(f"{part.rows:,} {name}" for name, part in data.parts.items())
    task = f'{data.task}, target "{data.target}"'
    if data.task == "binary":
        task += f', positive class "{data.classes[1]}"'
    elif data.task == "multiclass":
        task += f", {len(data.classes)} classes"
    categorical = data.categorical_names
    features = f"{len(data.features):,} features, none categorical"
    if categorical:
        more = f" and {len(categorical) - SHOWN:,} more" if len(categorical) > SHOWN else ""
        features = f"{len(data.features):,} features; categorical: "
        features += ", ".join(categorical[:SHOWN]) + more
    facts = [f"rows: {rows}", features]
    if work.outline.many:
        facts.append(f"{len(work.outline.units()):,} models")
    return [Paragraph(f"{work.name}: {task}"), Bullets([*facts, *work.notes])]


def dry_run_table(cells: list[Cell], works: list[PreparedWorkload], repeats: int) -> list[Block]:
    models = {(work.name, work.size): len(work.outline.units()) for work in works}
    fits = repeats + 1
    rows = [
        [cell_title(cell), f"{models[cell.workload, cell.size]:,}", f"{fits}"] for cell in cells
    ]
    return [
        Table(["cell", "models", "samples"], rows),
        Paragraph(
            f"{len(cells):,} cells and {2 * fits * len(cells):,} jobs: a fit and a predict for "
            "each sample. A cell that is not identical to the reference adds refits of it, and "
            "a grid adds a fit to choose its winner. "
            "Nothing was started."
        ),
    ]
