"""The one way in which a pose fails."""


class NoPoseError(Exception):
    """The evidence does not settle the pose. The message is the reason that users are given."""
