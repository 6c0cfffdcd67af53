"""Measure two environments in turns."""
