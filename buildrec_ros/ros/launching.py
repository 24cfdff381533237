"""What the launch files do, without `launch`."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from buildrec_ros.errors import InputError
from buildrec_ros.ros.parameters import Parameters, parse_parameter, parse_switch
from buildrec_ros.sources.calibration import info_topic_of

TOPICS = {
    "image": "The camera's topic. IMAGE/compressed is listened to as well.",
    "camera_info": "The calibration's topic. Left out, the camera_info beside the image.",
    "odom": "The nav_msgs/Odometry to use where TF has no odometry.",
    "gps": "The sensor_msgs/NavSatFix topic. Left out, gps/fix.",
    "initialpose": "The topic of seeds and hints.",
}
PARAMETERS = {each.name: each.metadata["description"] for each in fields(Parameters)} | {
    "use_sim_time": "Take the time from /clock."
}
ARGUMENTS = {
    "namespace": "The node's namespace.",
    "params_file": "A parameter file, such as a copy of config/recognizer.yaml.",
    **TOPICS,
    **PARAMETERS,
}
"""Each launch argument with its description. One that is left empty changes nothing."""
DEMO_NOTICE = (
    "No database:=FILE was given, so this is the demo's database of a rendered street. "
    "The first start builds it."
)


def uses_demo(given: Mapping[str, str]) -> bool:
    """Never for a localiser, which must not take a real street for the rendered one."""
    return not (given.get("database") or given.get("params_file") or _localizes(given))


def _localizes(given: Mapping[str, str]) -> bool:
    return parse_switch("localize", given.get("localize") or "false")


def ros_arguments(given: Mapping[str, str]) -> list[str]:
    """The node's ROS arguments for these launch arguments. A wrong one raises InputError."""
    values = {name: text for name, text in given.items() if text and name in ARGUMENTS}
    arguments = []
    if "params_file" in values:
        path = Path(values["params_file"]).expanduser()
        if not path.is_file():
            raise InputError(f"there is no parameter file {path}")
        arguments += ["--params-file", str(path)]
    if uses_demo(values):
        values["database"] = "demo"
    if "image" in values:
        values.setdefault("camera_info", info_topic_of(values["image"]))
    for name, text in values.items():
        if name in TOPICS:
            arguments += ["-r", f"{'gps/fix' if name == 'gps' else name}:={text}"]
        elif name in PARAMETERS:
            as_yaml = json.dumps(parse_parameter(name, text), ensure_ascii=False)
            arguments += ["-p", f"{name}:={as_yaml}"]
    return arguments


def own_namespace(given: Mapping[str, str]) -> str:
    """Nav2's bringup both pushes its namespace and passes it on, which must not double it."""
    namespace, pushed = given.get("namespace", ""), given.get("ros_namespace", "")
    return "" if pushed.strip("/") == namespace.strip("/") else namespace


def map_nodes(given: Mapping[str, str]) -> list[dict[str, Any]]:
    """Nav2's map server and its manager as arguments of launch_ros's Node, if there is a `map`."""
    if not given.get("map"):
        return []
    time = {"use_sim_time": parse_switch("use_sim_time", given.get("use_sim_time") or "false")}
    grid = {"yaml_filename": given["map"], "frame_id": given.get("map_frame") or "map"}
    managed = {"autostart": True, "node_names": ["map_server"]}
    return [
        {
            "package": f"nav2_{program}",
            "executable": program,
            "name": name,
            "namespace": own_namespace(given),
            "parameters": [time | values],
            "output": "screen",
        }
        for program, name, values in (
            ("map_server", "map_server", grid),
            ("lifecycle_manager", "lifecycle_manager_localization", managed),
        )
    ]


def replay_options(given: Mapping[str, str]) -> list[str]:
    """Those of `buildrec replay`."""
    options = []
    for name in ("rate", "image_topic", "namespace"):
        if given.get(name):
            options += [f"--{name.replace('_', '-')}", given[name]]
    for name in ("loop", "every_frame"):
        if parse_switch(name, given.get(name) or "false"):
            options.append(f"--{name.replace('_', '-')}")
    return options + ["--drop-map-tf"] * _localizes(given)
