"""Settings that apply when a database is used, whatever its method."""

from dataclasses import dataclass

from buildrec_ros.errors import InputError


@dataclass(frozen=True)
class Settings:
    """`threshold` is the posterior from which a landmark is accepted; 0 takes the method's own.

    `building_gate` skips frames that show no building.
    """

    threshold: float = 0.0
    estimate_pose: bool = True
    building_gate: bool = False

    def __post_init__(self) -> None:
        if not (self.threshold == 0 or 0.5 <= self.threshold <= 1):
            raise InputError(
                f"threshold must be from 0.5 to 1, or 0 for the method's own, not {self.threshold}"
            )
