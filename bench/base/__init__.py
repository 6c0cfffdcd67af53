"""What every layer needs: the cache, settings models, redaction and plain text."""
