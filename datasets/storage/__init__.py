"""Finding and fetching the files of a source."""
