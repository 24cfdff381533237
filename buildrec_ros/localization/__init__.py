"""One frame's place and pose, given a recognition or a prior."""
