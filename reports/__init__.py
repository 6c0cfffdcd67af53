"""The results record, and everything that is derived from it."""
