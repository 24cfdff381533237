"""Giving depth to the features of posed views."""
