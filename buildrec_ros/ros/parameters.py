"""The node's parameters. config/recognizer.yaml and docs/node.md are tested against this file."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import Field, dataclass, field, fields, replace
from itertools import pairwise
from typing import Any

import yaml
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from buildrec_ros.errors import InputError
from buildrec_ros.localization.base import MAX_TILT_DEG, read_mounting
from buildrec_ros.localization.settings import Settings
from buildrec_ros.tracking.session import SessionSettings

TRANSPORTS = ("auto", "raw", "compressed")


def _parameter(default: Any, description: str, limits: tuple[float, float] | None = None) -> Any:
    return field(default=default, metadata={"description": description, "limits": limits})


@dataclass(frozen=True)
class Parameters:
    """Every one can be changed while the node runs. A value that is wrong raises InputError."""

    database: str = _parameter("", "The landmark database's file, or `demo` for the demo's.")
    autostart: bool = _parameter(True, "Configure and activate at start, without a manager.")
    threshold: float = _parameter(
        Settings.threshold,
        "The posterior from which a landmark is accepted, from 0.5 up. 0 takes the method's own.",
        (0.0, 1.0),
    )
    building_gate: bool = _parameter(Settings.building_gate, "Skip frames that show no building.")
    threads: int = _parameter(0, "How many cores recognition may use. 0 allows all.", (0, 1024))
    max_rate_hz: float = _parameter(
        0.0, "The most frames to answer in a second. 0 sets no limit.", (0.0, 1000.0)
    )
    image_transport: str = _parameter("auto", "Which images to take: auto, raw or compressed.")
    camera_timeout_s: float = _parameter(
        2.0, "How long a wait for a frame is reported as a silent camera.", (0.1, 3600.0)
    )
    calibration: str = _parameter("", "A calibration YAML file to use instead of camera_info.")
    rectified: bool = _parameter(
        False, "The images are rectified, though their topic's name does not say so."
    )
    rotate_deg: int = _parameter(
        SessionSettings.rotate_deg,
        "Degrees clockwise that turn the images upright: 90, 180 or 270. 0 goes by the mounting.",
        (0, 270),
    )
    estimate_pose: bool = _parameter(Settings.estimate_pose, "Estimate poses.")
    map_frame: str = _parameter("map", "The frame that the database's poses must be in.")
    base_frame: str = _parameter("base_footprint", "The robot's frame, whose pose is published.")
    camera_mounting: tuple[float, ...] = _parameter(
        (), "The optical frame in base_frame, as x, y, z, qx, qy, qz, qw. Unset, it comes from TF."
    )
    max_tilt_deg: float = _parameter(
        MAX_TILT_DEG, "A pose that tilts the base further from upright is withheld.", (0.0, 180.0)
    )
    relocalize_timeout_s: float = _parameter(
        30.0, "The timeout of a relocalize goal that sets none.", (0.1, 86400.0)
    )
    max_speed_mps: float = _parameter(
        SessionSettings.max_speed_mps,
        "Without odometry, two poses agree if this speed could take the robot between them.",
        (0.0, 100.0),
    )
    max_seed_age_s: float = _parameter(
        2.0, "A frame whose stamp is further from the node's clock seeds nothing.", (0.01, 10.0)
    )
    localize: bool = _parameter(
        False, "Be the localiser: follow the track, broadcast map to odom, and take hints."
    )
    planar: bool = _parameter(True, "Map to odom has no height, roll or pitch, as AMCL's has none.")
    transform_tolerance_s: float = _parameter(
        1.0,
        "How far ahead map to odom is stamped, and so how long it outlasts a loss.",
        (0.0, 10.0),
    )
    auto_seed: bool = _parameter(False, "Seed AMCL whenever the tracker is sure that it is wrong.")

    def __post_init__(self) -> None:
        _ = self.settings, self.session
        if self.image_transport not in TRANSPORTS:
            raise InputError(
                f"image_transport must be {' or '.join(TRANSPORTS)}, not '{self.image_transport}'"
            )
        if not (self.map_frame and self.base_frame):
            raise InputError("map_frame and base_frame cannot be empty")
        if self.localize and self.auto_seed:
            raise InputError("localize stands in for AMCL and auto_seed seeds it: choose one")
        read_mounting(self.camera_mounting)

    @property
    def settings(self) -> Settings:
        return Settings(**{each.name: getattr(self, each.name) for each in fields(Settings)})

    @property
    def session(self) -> SessionSettings:
        return SessionSettings(**{f.name: getattr(self, f.name) for f in fields(SessionSettings)})

    def updated(self, changes: Iterable[Parameter]) -> "Parameters":
        """A copy with these values. Parameters of rclpy's own are passed over."""
        values = {p.name: _checked(_SPECS[p.name], p.value) for p in changes if p.name in _SPECS}
        return replace(self, **values)


_SPECS = {each.name: each for each in fields(Parameters)}


def parse_parameter(name: str, text: str) -> Any:
    """The value of a parameter as typed on a command line. A wrong one raises InputError."""
    spec = _SPECS.get(name)
    if spec is None or isinstance(spec.default, bool):
        return parse_switch(name, text)
    if isinstance(spec.default, str) and not text.startswith(("'", '"')):
        return text
    try:
        value = yaml.load(text, yaml.BaseLoader)
        if isinstance(spec.default, tuple):
            return [float(each) for each in (value if isinstance(value, list) else [text])]
        return type(getattr(Parameters, name))(value)
    except (yaml.YAMLError, TypeError, ValueError):
        kind = {int: "a whole number", float: "a number", str: "text"}.get(type(spec.default))
        raise InputError(f"{name} must be {kind or 'a list of numbers'}, not '{text}'") from None


def parse_switch(name: str, text: str) -> bool:
    if text.lower() not in ("true", "1", "false", "0"):
        raise InputError(f"{name} must be true or false, not '{text}'")
    return text.lower() in ("true", "1")


def typed_parameters(arguments: Sequence[str]) -> list[Parameter]:
    """Those given as `-p NAME:=VALUE`, which are to go before any file's.

    ROS ranks by section instead, so that a file's `recognizer:` may beat the command line.
    """
    typed = []
    for flag, rule in pairwise(arguments):
        name, _, text = rule.partition(":=")
        if flag in ("-p", "--param") and name in (*_SPECS, "use_sim_time"):
            with suppress(InputError):  # what ROS makes of it is checked later
                typed.append(Parameter(name, value=parse_parameter(name, text)))
    return typed


def declare_parameters(node: Node) -> Parameters:
    """Declare them all, and return their values at start."""
    try:
        declared = node.declare_parameters("", list(map(_declaration, fields(Parameters))))
    except ParameterException as error:
        raise InputError(" ".join(str(error).split())) from error
    return Parameters().updated(declared)


def _declaration(spec: "Field[Any]") -> tuple[str, Any, ParameterDescriptor]:
    # Typed loosely, because users write 5 for 5.0. `_checked` does the checking.
    loose = isinstance(spec.default, float | tuple)
    descriptor = ParameterDescriptor(description=spec.metadata["description"], dynamic_typing=loose)
    if limits := spec.metadata["limits"]:
        bounds = {"from_value": limits[0], "to_value": limits[1]}
        if loose:
            descriptor.floating_point_range = [FloatingPointRange(**bounds)]
        else:
            descriptor.integer_range = [IntegerRange(**bounds, step=1)]
    return spec.name, None if spec.default == () else spec.default, descriptor


def _checked(spec: "Field[Any]", value: Any) -> Any:
    if isinstance(spec.default, float):
        low, high = spec.metadata["limits"]
        if not (_is_number(value) and low <= value <= high):
            raise InputError(f"{spec.name} must be from {low:g} to {high:g}, not {value!r}")
        return float(value)
    if isinstance(spec.default, tuple):
        items = () if value in (None, "null") else value  # `ros2 param dump` writes null
        if not (isinstance(items, Iterable) and all(map(_is_number, items))):
            raise InputError(f"{spec.name} must be a list of numbers, not {value!r}")
        return tuple(map(float, items))
    return value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
