"""Measurements, and the scripts that fit the shipped weights: `python -m benchmarks.NAME`."""
