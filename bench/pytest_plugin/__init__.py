"""`pytest --benchmark`."""
