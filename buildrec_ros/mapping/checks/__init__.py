"""Checking the poses and calibrations that a source gives against its photographs."""
