"""Hatchling's hook: adds the command and the Spark jars to the wheel, and tags it with their platform.

`make package` names a folder that holds them. Otherwise this is an install from source, and they are built here.
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Hatchling loads this file by its path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from package import build, platforms

MODULES = ["spark", "spark2"]


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("Faro cannot be installed in editable mode, as its jars are built: leave out -e.")
        staged = os.environ.get("FARO_PACKAGE_FOLDER")
        if staged:
            platform = platforms.find(os.environ["FARO_PACKAGE_PLATFORM"])
            command, jars = Path(staged, "faro"), [Path(staged, f"faro-{module}.jar") for module in MODULES]
            build_data["force_include"][str(Path(staged, "licenses"))] = "faro/licenses"
        else:
            build.require_tools()
            platform = build.host()
            with tempfile.TemporaryDirectory() as libraries:
                command = build.native(platform, False, Path(libraries))
                jars = build.jars(MODULES, Path(libraries))
        build_data["force_include"].update({str(jar): f"faro/jars/{jar.name}" for jar in jars})
        build_data["shared_scripts"][str(command)] = "faro"
        build_data.update(pure_python=False, tag=f"py3-none-{platform.wheel_tag(portable=bool(staged))}")
