"""Size limits on the input. It is refused as soon as it is found to exceed one."""

COLUMNS = 20_000
LEVELS = 1_000_000
"""Per categorical column. Codes are stored as float32, which is exact to 16 million."""
GROUPS = 100_000
CLASSES = 1_000


def block_rows(columns: int) -> int:
    """Return how many rows are handled at a time, which is also the size of a row group."""
    return max(256, min(65_536, 4_194_304 // max(columns, 1)))
