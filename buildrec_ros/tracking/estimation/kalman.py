"""An error-state Kalman filter of the base's pose, which also learns the odometry's bias."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.tracking.estimation.odometry import Movement

# The state: the pose as in a ROS covariance; the error of odometry for each metre (in length,
# sideways, upwards and in yaw); the velocity (forwards, sideways and in yaw); and the error that
# the measurements hereabouts share, in their standard deviations.
POSE, BIAS, VELOCITY, SHARED, SIZE = slice(0, 6), slice(6, 10), slice(10, 13), slice(13, 19), 19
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
SWAY_BY_SECOND = np.array([0.2, 0.2, 0.15, *np.radians([3, 3, 3])])  # a hand-held camera's
TURN_LASTS_S = 2.0

# This part of a measurement's variance is the map's. It averages out only over so many metres.
SHARED_VARIANCE, SHARED_M = 0.5, 25.0
SLIP_CHI2 = 30.0


@dataclass(frozen=True, eq=False)
class PoseFilter:
    map_from_base: Transform
    bias: Array
    velocity: Array
    shared: Array
    covariance: Array

    @classmethod
    def at(cls, pose: Transform, covariance: Array, like: PoseFilter | None = None) -> PoseFilter:
        """A new filter. The bias is the robot's wherever it is, so it may come from another."""
        whole = np.diag(np.concatenate([np.zeros(6), FIRST_BIAS, FIRST_VELOCITY, np.ones(6)]) ** 2)
        whole[POSE, POSE] = covariance
        whole[POSE, SHARED] = -_by_shared(covariance)
        whole[SHARED, POSE] = whole[POSE, SHARED].T
        if like:
            whole[BIAS, BIAS] = like.covariance[BIAS, BIAS]
        return cls(pose, like.bias if like else np.zeros(4), np.zeros(3), np.zeros(6), whole)

    @property
    def error_m(self) -> float:
        """The standard deviation on the ground, which is at least that along the worst axis."""
        return math.sqrt(self.covariance[0, 0] + self.covariance[1, 1])

    def predicted(self, motion: Movement) -> PoseFilter:
        """Carried on by odometry, or without that at a steady velocity."""
        seconds, covariance = motion.seconds, self.covariance.copy()
        by_state = np.zeros((6, SIZE))  # of the step's shift and turn, in the base's frame
        if motion.step:
            shift, ahead = motion.step.translation, motion.step.translation[0]
            by_state[:3, 6], by_state[[1, 2, 5], [7, 8, 9]] = shift, ahead
            by_state[1, 9] = ahead**2 / 2
            step = motion.step.moved(by_state[:, BIAS] @ self.bias)
            metres, radians, sway = motion.metres, motion.radians, np.zeros(6)
        else:
            covariance[VELOCITY, VELOCITY] += np.diag(VELOCITY_BY_SECOND**2 * abs(seconds))
            sway = SWAY_BY_SECOND**2 * abs(seconds)
            turning_s = seconds / (1 + abs(seconds) / (2 * TURN_LASTS_S))
            by_state[PLANAR, [10, 11, 12]] = seconds, seconds, turning_s
            by_state[1, 12] = self.velocity[0] * seconds * turning_s / 2
            by_state[2, 8] = self.velocity[0] * seconds
            change = by_state[:, VELOCITY] @ self.velocity + by_state[:, BIAS] @ self.bias
            step = Transform.identity().moved(change)
            metres = math.hypot(change[0], change[1], seconds * math.sqrt(covariance[10, 10]))
            radians = abs(change[5])
        noise = _noise(metres, radians, abs(seconds)) + sway
        return self._moved(step, by_state, covariance, noise)._with_velocity(step, motion)

    def chi2(self, pose: Transform, covariance: Array, axes: list[int] | slice = POSE) -> float:
        """The squared Mahalanobis distance to a measured pose."""
        residual = self.map_from_base.difference_to(pose)[axes]
        spread = (self.covariance[POSE, POSE] + covariance)[axes][:, axes]
        return float(residual @ np.linalg.solve(spread, residual))

    def corrected(self, pose: Transform, covariance: Array, share: float = 1.0) -> PoseFilter:
        """With a measured pose, of which this share is news."""
        by_state, prior = np.zeros((6, SIZE)), self.covariance.copy()
        by_state[:, POSE], by_state[:, SHARED] = np.eye(6), _by_shared(covariance)
        residual = self.map_from_base.difference_to(pose) - by_state[:, SHARED] @ self.shared
        spread = by_state @ prior @ by_state.T + (1 - SHARED_VARIANCE) * covariance / share
        if residual @ np.linalg.solve(spread, residual) > SLIP_CHI2:
            slip = np.diag(residual**2)  # a wheel slipped, or the robot was nudged: that is no bias
            prior[POSE, POSE] += slip
            spread += slip
        gain = np.linalg.solve(spread, by_state @ prior).T
        change, posterior = gain @ residual, prior - gain @ by_state @ prior
        return PoseFilter(
            self.map_from_base.moved(change[POSE]),
            self.bias + change[BIAS],
            self.velocity + change[VELOCITY],
            self.shared + change[SHARED],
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
        kept = math.exp(-math.hypot(*shift) / SHARED_M)
        jacobian[SHARED] *= kept
        covariance = jacobian @ covariance @ jacobian.T
        covariance[SHARED, SHARED] += (1 - kept**2) * np.eye(6)
        covariance[POSE, POSE] += (axes * noise) @ axes.T
        covariance[[0, 1], [0, 1]] += 2 * (1 - straight) ** 2 * (shift @ shift)
        covariance[BIAS, BIAS] += np.diag(BIAS_BY_METRE**2 * math.hypot(*shift))
        moved = Transform(pose.rotation @ step.rotation, pose.translation + straight * shift)
        return replace(self, map_from_base=moved, shared=kept * self.shared, covariance=covariance)

    def _with_velocity(self, step: Transform, motion: Movement) -> PoseFilter:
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


def _by_shared(covariance: Array) -> Array:
    return np.asarray(np.linalg.cholesky(SHARED_VARIANCE * covariance))


def _noise(metres: float, radians: float, seconds: float) -> Array:
    """The variances that a step adds, with the shift that its turns cause along the way."""
    noise = POSE_BY_METRE**2 * metres + POSE_BY_RADIAN**2 * radians + POSE_BY_SECOND**2 * seconds
    noise[1:3] += noise[[5, 4]] * metres**2 / 3
    return np.asarray(noise)
