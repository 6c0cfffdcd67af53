import pytest

from boostbench.datasets import limits


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOSTBENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a small table take many blocks, as a large one does."""
    monkeypatch.setattr(limits, "block_rows", lambda columns: 64)
