"""The database file and its contents."""
