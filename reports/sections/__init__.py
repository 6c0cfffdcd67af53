"""The sections of a run's report. Each has a `section(sheet)` that returns its blocks."""
