"""Which view and landmark a frame shows."""
