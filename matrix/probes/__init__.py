"""Probes run inside one release's environment. They observe, and never judge.

Each has `observe(request)`, which yields (name, JSON value) pairs. `run.py` prints them.
"""
