"""Judge one run against another: pure functions of two records."""
