import pytest
from hypothesis import settings

from boostbench.base import cache

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Prepared data goes to a folder of the tests' own. The JDK and the jars are fetched once."""
    folder = tmp_path_factory.mktemp("cache")
    for shelf in ("jdk", "jars"):
        (cache.root() / shelf).mkdir(parents=True, exist_ok=True)
        (folder / shelf).symlink_to(cache.root() / shelf)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOOSTBENCH_CACHE", str(folder))
        yield


@pytest.fixture(autouse=True)
def own_tracking_store(tmp_path, monkeypatch):
    """Keep each test away from the checkout, and from the developer's MLflow server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME", raising=False)
