"""Loopback stand-ins and builders that tests and benchmarks share."""
