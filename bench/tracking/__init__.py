"""Everything that touches MLflow."""

import os

from boostbench.errors import InputError

# MLflow reads these as it is imported. It sends usage data, and prints hints, unless told not to.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")


class TrackingError(InputError):
    """The tracking store is down, or refused. The message holds no credentials."""
