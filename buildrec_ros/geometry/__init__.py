"""Cameras, transforms, triangulation, resection and covariance."""
