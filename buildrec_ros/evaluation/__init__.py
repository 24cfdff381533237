"""Metrics, reports and the rendered street."""
