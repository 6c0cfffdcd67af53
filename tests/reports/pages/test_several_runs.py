import numpy as np
import pytest

from boostbench.reports.analysis.matching import Run
from boostbench.reports.gate.judge import compare
from boostbench.reports.pages import several_runs
from boostbench.reports.render.document import Table, walk
from tests.reports.made_up import cell, results


@pytest.mark.parametrize(("paired", "samples"), [(False, 3), (False, 6), (True, 15), (True, 17)])
def test_report_and_compare_give_the_same_ratio_and_times(paired, samples):
    random = np.random.default_rng(samples)
    before, after = random.uniform(1, 3, samples) * random.lognormal(0, 0.05, (2, samples))
    after[1] *= 6
    base = results(cell(times=list(before)), id="base", partner="new" if paired else None)
    new = results(cell(times=list(1.2 * after)), id="new", partner="base" if paired else None)

    comparison = compare(base, new)
    change = comparison.cells[0].changes["time"]
    page = several_runs.document([Run("A", "a", base), Run("B", "b", new)], [])
    (table,) = (b for b in walk(page.blocks) if isinstance(b, Table) and "B vs A" in b.header)
    row = {name: value.number for name, value in zip(table.header, *table.values(), strict=True)}

    assert comparison.paired == paired
    assert (row["A"], row["B"], row["B vs A"]) == pytest.approx(
        (change.base, change.new, change.ratio), rel=1e-9
    )
    if paired:
        assert change.ratio == pytest.approx(1.2, rel=0.05)
