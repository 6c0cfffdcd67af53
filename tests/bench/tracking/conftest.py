import uuid

import pytest


@pytest.fixture(scope="session")
def store_uri(tmp_path_factory):
    """One store for all tests, since making one takes seconds."""
    return f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db"


@pytest.fixture
def store(store_uri, monkeypatch):
    """An empty experiment, which MLflow's variables point to."""
    from boostbench.tracking.store import connect

    monkeypatch.setenv("MLFLOW_TRACKING_URI", store_uri)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", uuid.uuid4().hex)
    with connect(create=True) as connected:
        return connected
