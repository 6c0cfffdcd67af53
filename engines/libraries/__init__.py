"""One adapter for each boosting library."""
