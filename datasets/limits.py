"""Size limits on the input. It is refused as soon as it is found to exceed one."""

COLUMNS = 20_000
LEVELS = 1_000_000
"""Per categorical column. Codes are stored as float32, which is exact to 16 million."""
GROUPS = 100_000
CLASSES = 1_000
FOLDS = 100
"""Each fold has a copy of the table on disk."""
GRADE = 30
"""The highest grade for which both libraries have the gain 2^grade - 1."""


def block_rows(columns: int) -> int:
    """Return how many rows are handled at a time, which is also the size of a row group."""
    return max(256, min(65_536, 4_194_304 // max(columns, 1)))
