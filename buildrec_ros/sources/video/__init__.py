"""Video, in files and in messages."""
