"""Paths, the patterns of `--field` and `--except`, and the name of each value's field."""
