"""Cameras, transforms, verification and pose."""
