"""Answers as message fields, bags, trajectories and pictures."""
