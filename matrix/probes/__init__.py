"""Probes run inside one release's environment. They observe, and never judge.

Each has `observe(request)`, which yields the `Facts` of `protocol.py` as it learns them.
"""
