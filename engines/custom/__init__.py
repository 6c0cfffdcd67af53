"""Engines that are a user's own code."""
