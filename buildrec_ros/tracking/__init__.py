"""Everything across frames."""
