"""Inferring each column's type, and parsing its values as numbers."""
