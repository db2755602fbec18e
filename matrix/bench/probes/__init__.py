"""The probes that only the benchmarks start."""
