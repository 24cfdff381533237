"""Keeping the demo, the tests and the benchmarks away from any robot on the network."""

import os

# Domains up to 101 keep clear of Linux's ephemeral ports, and robots mostly use low ones.
DOMAINS = range(32, 102)


def loopback_environment() -> dict[str, str]:
    """Variables that confine DDS to this machine, on a domain picked by this process's id.

    Put them into `os.environ` before `rclpy.init`, and child processes follow.
    """
    # Humble knows only this older variable, of which later releases warn.
    older = {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}
    return older | {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        "ROS_DOMAIN_ID": str(DOMAINS[os.getpid() % len(DOMAINS)]),
    }
