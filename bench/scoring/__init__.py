"""Metrics, the scorer and the parity rule."""
