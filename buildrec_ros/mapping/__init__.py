"""From sources to a database."""
