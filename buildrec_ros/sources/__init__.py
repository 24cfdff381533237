"""Readers of folders, manifests, COLMAP models and bags."""
