"""An error-state Kalman filter of the base's pose, which also learns the odometry's bias."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.tracking.estimation.odometry import Motion

# The state: the pose as in a ROS covariance; the error of odometry for each metre (in length,
# sideways, upwards and in yaw); the velocity (forwards, sideways and in yaw).
POSE, BIAS, VELOCITY, SIZE = slice(0, 6), slice(6, 10), slice(10, 13), 13
PLANAR = [0, 1, 5]

# Standard deviations in metres and radians: at first, and by the root of what has passed.
FIRST_BIAS = np.array([0.03, 0.015, 0.02, math.radians(0.04)])
FIRST_VELOCITY = np.array([10.0, 2.0, 0.5])
MEASURED_VELOCITY = np.array([0.3, 0.1, 0.05])
POSE_BY_METRE = np.array([0.025, 0.025, 0.02, *np.radians([0.35, 0.3, 0.12])])
POSE_BY_RADIAN = np.array([0.05, 0.05, 0.02, *np.radians([1.0, 1.0, 1.5])])
POSE_BY_SECOND = np.array([0.005, 0.005, 0.005, *np.radians([0.05, 0.05, 0.02])])
BIAS_BY_METRE = FIRST_BIAS / 100
VELOCITY_BY_SECOND = np.array([1.5, 0.7, 0.25])
TURN_LASTS_S = 2.0

SHARED_VARIANCE = 0.7  # of a measurement's: the part that is the map's, and never averages out
SLIP_CHI2 = 20.0


@dataclass(frozen=True, eq=False)
class PoseFilter:
    map_from_base: Transform
    bias: Array
    velocity: Array
    covariance: Array

    @classmethod
    def at(cls, pose: Transform, covariance: Array, like: PoseFilter | None = None) -> PoseFilter:
        """A new filter. The bias is the robot's wherever it is, so it may come from another."""
        whole = np.diag(np.concatenate([np.zeros(6), FIRST_BIAS, FIRST_VELOCITY]) ** 2)
        whole[POSE, POSE] = covariance
        if like:
            whole[BIAS, BIAS] = like.covariance[BIAS, BIAS]
        return cls(pose, like.bias if like else np.zeros(4), np.zeros(3), whole)

    @property
    def error_m(self) -> float:
        """The standard deviation on the ground, which is at least that along the worst axis."""
        return math.sqrt(self.covariance[0, 0] + self.covariance[1, 1])

    def predicted(self, motion: Motion) -> PoseFilter:
        """Carried on by odometry, or without that at a steady velocity."""
        seconds, covariance = motion.seconds, self.covariance.copy()
        by_state = np.zeros((6, SIZE))  # of the step's shift and turn, in the base's frame
        if motion.step:
            shift, ahead = motion.step.translation, motion.step.translation[0]
            by_state[:3, 6], by_state[[1, 2, 5], [7, 8, 9]] = shift, ahead
            by_state[1, 9] = ahead**2 / 2
            step = motion.step.moved(by_state[:, BIAS] @ self.bias)
            metres, radians = motion.metres, motion.radians
        else:
            covariance[VELOCITY, VELOCITY] += np.diag(VELOCITY_BY_SECOND**2 * abs(seconds))
            turning_s = seconds / (1 + abs(seconds) / (2 * TURN_LASTS_S))
            by_state[PLANAR, [10, 11, 12]] = seconds, seconds, turning_s
            by_state[1, 12] = self.velocity[0] * seconds * turning_s / 2
            change = by_state[:, VELOCITY] @ self.velocity
            step = Transform.identity().moved(change)
            metres = math.hypot(change[0], change[1], seconds * math.sqrt(covariance[10, 10]))
            radians = abs(change[5])
        moved = self._moved(step, by_state, covariance, _noise(metres, radians, abs(seconds)))
        return moved._with_velocity(step, motion)

    def chi2(self, pose: Transform, covariance: Array, axes: list[int] | slice = POSE) -> float:
        """The squared Mahalanobis distance to a measured pose."""
        residual = self.map_from_base.difference_to(pose)[axes]
        spread = (self.covariance[POSE, POSE] + covariance)[axes][:, axes]
        return float(residual @ np.linalg.solve(spread, residual))

    def corrected(self, pose: Transform, covariance: Array, share: float = 1.0) -> PoseFilter:
        """With a measured pose, of which this share is news."""
        residual, prior = self.map_from_base.difference_to(pose), self.covariance.copy()
        noise = covariance / share
        surprise = residual @ np.linalg.solve(prior[POSE, POSE] + noise, residual)
        if surprise > SLIP_CHI2:  # a wheel slipped, or the robot was nudged: that is no bias
            prior[POSE, POSE] += np.diag(residual**2)
        gain = np.linalg.solve(prior[POSE, POSE] + noise, prior[POSE]).T
        change, posterior = gain @ residual, prior - gain @ prior[POSE]
        floor = np.minimum(prior.diagonal()[POSE], SHARED_VARIANCE * covariance.diagonal())
        posterior[POSE, POSE] += np.diag(np.maximum(floor - posterior.diagonal()[POSE], 0))
        return PoseFilter(
            self.map_from_base.moved(change[POSE]),
            self.bias + change[BIAS],
            self.velocity + change[VELOCITY],
            (posterior + posterior.T) / 2,
        )

    def _moved(
        self, step: Transform, by_state: Array, covariance: Array, noise: Array
    ) -> PoseFilter:
        pose, axes = self.map_from_base, np.zeros((6, 6))
        axes[:3, :3] = axes[3:, 3:] = pose.rotation
        # The mean of a step in a doubtful direction is shorter, and the rest is spread all round.
        straight = math.exp(-covariance[5, 5] / 2)
        shift = pose.rotation @ step.translation
        x, y, z = straight * shift
        jacobian = np.eye(SIZE)
        jacobian[:3, 3:6] = [[0, z, -y], [-z, 0, x], [y, -x, 0]]
        jacobian[POSE] += axes @ by_state
        covariance = jacobian @ covariance @ jacobian.T
        covariance[POSE, POSE] += (axes * noise) @ axes.T
        covariance[[0, 1], [0, 1]] += 2 * (1 - straight) ** 2 * (shift @ shift)
        covariance[BIAS, BIAS] += np.diag(BIAS_BY_METRE**2 * math.hypot(*shift))
        moved = Transform(pose.rotation @ step.rotation, pose.translation + straight * shift)
        return replace(self, map_from_base=moved, covariance=covariance)

    def _with_velocity(self, step: Transform, motion: Motion) -> PoseFilter:
        """Odometry tells the velocity, for the time when it stops. Without it, a turn dies down."""
        if not motion.step:
            kept = np.ones(SIZE)
            kept[12] = math.exp(-abs(motion.seconds) / TURN_LASTS_S)
            covariance = self.covariance * np.outer(kept, kept)
            return replace(self, velocity=self.velocity * kept[VELOCITY], covariance=covariance)
        if not motion.seconds:
            return self
        covariance = self.covariance.copy()
        covariance[VELOCITY], covariance[:, VELOCITY] = 0, 0
        covariance[VELOCITY, VELOCITY] = np.diag(MEASURED_VELOCITY**2)
        velocity = np.array([*step.translation[:2], yaw_of(step.rotation[:, 0])]) / motion.seconds
        return replace(self, velocity=velocity, covariance=covariance)


def yaw_of(direction: Array) -> float:
    return math.atan2(direction[1], direction[0])


def _noise(metres: float, radians: float, seconds: float) -> Array:
    """The variances that a step adds, with the shift that its turns cause along the way."""
    noise = POSE_BY_METRE**2 * metres + POSE_BY_RADIAN**2 * radians + POSE_BY_SECOND**2 * seconds
    noise[1:3] += noise[[5, 4]] * metres**2 / 3
    return np.asarray(noise)
