"""The sections of a run's report. Each has a `section(run)` that returns its blocks."""
