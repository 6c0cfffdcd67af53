"""From built-in data and users' files to prepared Parquet."""
