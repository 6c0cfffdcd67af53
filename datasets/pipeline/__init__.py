"""The passes that turn a source into prepared data."""
