"""Whole pages: a run, several runs, a comparison, a history."""
