"""Benchmarks. Each module in `__main__.SUITES` has `measure()`, which yields figures."""
