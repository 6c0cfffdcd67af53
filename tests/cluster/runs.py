"""What the runs on the test hosts have in common."""

from boostbench.reports.results import Results
from tests.support.processes import holders

KEY, SECRET = "tester", "planted-s3-secret"


def s3(path):
    options = "endpoint_override=store:8333&scheme=http&region=us-east-1"
    return f"s3://{KEY}:{SECRET}@bench/{path}?{options}"


def check_two_hosts(folder, engine, libraries):
    """Each library trained on both worker hosts, as it does on one machine, and nothing leaked."""
    cells = [cell for cell in Results.load(folder / "out").cells if cell.engine == engine]
    assert [cell.library for cell in cells] == libraries
    for cell in cells:
        assert (cell.status, cell.parity.verdict) == ("ok", "identical"), cell
        assert sorted(rank.host for rank in cell.ranks) == ["one", "two"], cell.ranks
        assert all(rank.cpu > 0 and cell.library in rank.versions for rank in cell.ranks)
        assert cell.peak_memory == sum(rank.peak_memory for rank in cell.ranks)
    places = [folder / name for name in ("out", "mlflow.db", "mlruns", "command.log")]
    assert not (leaks := holders(SECRET, *places)), leaks
    return cells
