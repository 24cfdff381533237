"""The pip route: run the CMakeLists.txt that colcon runs, and put its output in the wheel.

Without the ROS wheels or a C++ compiler, the wheel has the library and the command line alone.
test/tf_message is built by this file too.
"""

import os
import shutil
import subprocess
import sys
from glob import glob
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NAME = ElementTree.parse("package.xml").findtext("name")


class BuildInterfaces(build_ext):
    """Generates and compiles the messages, services and actions."""

    def run(self):
        stage = self._run_cmake(Path(self.build_temp).resolve())
        generated = next(stage.glob(f"lib/python*/*-packages/{NAME}"))
        package = Path(self.build_lib, NAME)
        leftovers = shutil.ignore_patterns("__pycache__", "*.c")
        for kind in filter(os.path.isdir, ("msg", "srv", "action")):
            shutil.copytree(generated / kind, package / kind, ignore=leftovers)
        for library in generated.glob("*.so"):
            shutil.copy(library, package)
        for file in stage.rglob("*"):
            place = file.relative_to(stage)
            # pip writes the commands itself, and the Python package is dealt with above.
            if file.is_file() and place.parts[0] != "bin" and "python" not in place.parts[1]:
                self.distribution.data_files.append((str(place.parent), [os.path.relpath(file)]))

    def get_outputs(self):
        return []

    def _run_cmake(self, folder):
        # Under build isolation the ROS prefix is pip's overlay, not sys.prefix.
        prefix = str(Path(find_spec("ament_package").origin).parents[4])
        environment = dict(os.environ, AMENT_PREFIX_PATH=prefix, CMAKE_PREFIX_PATH=prefix)
        build, stage = folder / "build", folder / "stage"
        options = [
            "-DBUILD_TESTING=OFF",
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DCMAKE_INSTALL_PREFIX={stage}",
            f"-DPython3_EXECUTABLE={sys.executable}",
        ]
        subprocess.check_call(["cmake", "-S.", f"-B{build}", "-GNinja", *options], env=environment)
        subprocess.check_call(["cmake", "--build", build, "--target", "install"], env=environment)
        return stage


can_build_interfaces = find_spec("ament_package") and shutil.which(os.environ.get("CXX", "c++"))

# A build folder that outlived the build would put deleted modules into the next wheel.
with TemporaryDirectory() as build_folder:
    setup(
        ext_modules=[Extension(f"{NAME}._interfaces", [])] if can_build_interfaces else [],
        cmdclass={"build_ext": BuildInterfaces},
        data_files=[("share/ament_index/resource_index/packages", glob("resource/*"))],
        options={"build": {"build_base": build_folder}},
    )
