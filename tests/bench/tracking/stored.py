"""Made-up results as a run leaves them on disk."""

import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from boostbench.reports.results import Git
from tests.reports import made_up


def record(*cells, hour=0, branch="main", **fields):
    """Save a run of the commit `hour`, made that many hours after the first."""
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hour)
    made = {
        "id": uuid.uuid4().hex,
        "started": started,
        "finished": started + timedelta(minutes=3),
        "git": Git(commit=f"{hour:07}".ljust(40, "a"), branch=branch),
    }
    results = made_up.results(*cells or [made_up.cell(), made_up.cell("spark")], **made | fields)
    results.folder = Path.cwd() / results.id
    results.folder.mkdir()
    (results.folder / "report.html").write_text("<p>The report.</p>")
    results.save()
    return results
