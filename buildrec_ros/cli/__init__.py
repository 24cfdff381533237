"""The `buildrec` command line."""
