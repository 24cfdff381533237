"""Building recognition and relocalisation. See docs/python.md."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

# A checkout finds the generated messages of an installed copy.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from buildrec_ros.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a consumer of `buildrec_ros.msg` needs none of our dependencies.
    if name.startswith("_") or name in ("api", "msg", "srv", "action"):
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module("buildrec_ros.api"), name)
