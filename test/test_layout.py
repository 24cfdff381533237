"""Imports go one way, and no folder is crowded."""

import ast
from collections import Counter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "buildrec_ros"
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
LAYERS = [
    *("arrays", "errors", "threads", "stopwatch", "wording", "msg", "srv", "action"),
    *("features", "geometry", "database", "recognition", "localization", "tracking", "sources"),
    *("mapping", "outputs", "simulation", "evaluation"),
    *("recognizer", "api", "ros", "cli", "__init__", "__main__"),
]


def imports_of(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


@pytest.mark.parametrize("layer", sorted({module.with_suffix("").parts[0] for module in MODULES}))
def test_a_layer_imports_only_those_before_it(layer):
    own = [module for module in MODULES if module.with_suffix("").parts[0] == layer]
    names = [name.split(".") for module in own for name in imports_of(module)]
    used = {name[1] for name in names if name[0] == "buildrec_ros"}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert layer == "ros" or "rclpy" not in {name[0] for name in names}


def test_the_default_method_imports_nothing_of_the_papers():
    default = [m for m in MODULES if m.parent.name in ("features", "recognition")]
    assert default
    assert not [name for module in default for name in imports_of(module) if ".papers" in name]


def test_no_folder_is_crowded():
    modules = [*PACKAGE.rglob("*.py"), *(PACKAGE.parent / "benchmarks").rglob("*.py")]
    counts = Counter(module.parent for module in modules if module.stem != "__init__")
    assert not {folder: count for folder, count in counts.items() if count > 15}
