"""Engines start ranks; libraries know how to be one."""
