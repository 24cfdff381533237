"""The ways in which a pose fails. Their messages are the reasons that users are given."""


class NoPoseError(Exception):
    """The evidence does not settle the pose. More of it may."""


class PriorError(NoPoseError):
    """The frame should have shown the map at the prior, and did not."""


class CalibrationError(Exception):
    """The scene contradicts the calibration."""
