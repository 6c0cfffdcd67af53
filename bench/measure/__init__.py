"""Runs a suite: schedules its cells, takes their samples, and writes the output folder."""
