"""Measures two environments with interleaved samples. reports/regression judges the results."""
