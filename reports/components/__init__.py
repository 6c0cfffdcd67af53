"""Sentences, table values and charts that several pages use."""
