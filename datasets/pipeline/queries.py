"""Checks that the usable rows form queries that can be ranked."""

import numpy as np

from boostbench.datasets.column_names import listed
from boostbench.datasets.pipeline.entities import Entities
from boostbench.datasets.pipeline.split import EXCLUDED, PartAssignment
from boostbench.errors import InputError


def check_queries(assignment: PartAssignment, queries: Entities) -> list[str]:
    """Refuse queries that cannot be used, and return a note on those with nothing to order."""
    roles = assignment.scratch.roles
    for key, names, reason in (
        ("weight", [roles.weight], "In ranking, a weight belongs to a whole query."),
        ("group", roles.group_by, "group_by cannot divide a query."),
        ("entity", [roles.entity], "A split by group cannot divide a query."),
    ):
        if any(names) and (where := _first_change(assignment, queries, key)):
            raise InputError(
                f'{where}: {listed(names)} differs from an earlier row of the same "{queries.name}"'
                f". {reason}"
            )
    sizes = np.zeros(len(queries), np.int64)
    lowest, highest = np.full(len(queries), np.inf), np.full(len(queries), -np.inf)
    for parts, block in assignment.blocks("query"):
        used = parts != EXCLUDED
        codes, grades = queries.of(block)[used], block["label"][used]
        np.add.at(sizes, codes, 1)
        np.minimum.at(lowest, codes, grades)
        np.maximum.at(highest, codes, grades)
    if not (lowest < highest).any():
        why = "only one row" if sizes.max() == 1 else f'the same "{roles.target}" in all its rows'
        raise InputError(f'every query in "{queries.name}" has {why}, so there is nothing to rank.')
    if not (tied := np.count_nonzero(lowest == highest)):
        return []
    return [
        f"In {tied:,} of {np.count_nonzero(sizes):,} queries there is only one row or one grade, "
        "so any order is as good as another."
    ]


def are_contiguous(assignment: PartAssignment, queries: Entities) -> bool:
    """Tell whether the rows are already in the order of their queries."""
    last = np.zeros(1, np.int64)
    for parts, block in assignment.blocks("query"):
        last = np.append(last[-1], queries.of(block)[parts != EXCLUDED])
        if (np.diff(last) < 0).any():
            return False
    return True


def _first_change(assignment: PartAssignment, queries: Entities, key: str) -> str | None:
    """Return the place of the first row whose value differs from the first of its query."""
    firsts, start = np.full(len(queries), np.nan), 0
    for parts, block in assignment.blocks("query", key):
        rows = np.flatnonzero(parts != EXCLUDED)
        codes, values = queries.of(block)[rows], block[key][rows]
        present, at = np.unique(codes, return_index=True)
        firsts[present] = np.where(np.isnan(firsts[present]), values[at], firsts[present])
        if (differs := values != firsts[codes]).any():
            return assignment.scratch.place(start + int(rows[differs.argmax()]))
        start += len(parts)
    return None
