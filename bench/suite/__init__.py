"""Suites: their keys, their cells and their prepared workloads."""
