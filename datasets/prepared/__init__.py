"""Prepared data: its schema, and reading and writing its Parquet files."""
