"""Working out the poses of photographs that have none. See `pipeline.reconstruct`."""
