"""What the node publishes beside each frame's answer."""
