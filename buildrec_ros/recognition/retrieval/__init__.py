"""Stage 1: finding the views that are worth a closer look."""
