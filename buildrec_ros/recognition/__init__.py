"""From photographs to a database, and from a frame to an answer."""
