"""The datasets that can be named in place of a file."""
