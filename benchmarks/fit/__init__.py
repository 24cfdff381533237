"""The scripts that fit the weights in buildrec_ros/data."""
