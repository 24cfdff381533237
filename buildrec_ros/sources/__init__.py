"""Readers of photographs, tables, COLMAP models and bags."""
