"""The programs that talk to the node: the demo's robot and the bag player."""
