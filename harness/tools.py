"""Programs that tests need and `make` does not install."""

import os
import shutil

from harness.systems import ROOT

#: The package that has each program, and whose it is.
PACKAGES = {
    "chromium": "Debian's chromium",
    "chromedriver": "Debian's chromium-driver",
    "helm": "conda-forge's kubernetes-helm",
    "prometheus": "Debian's prometheus",
    "promtool": "Debian's prometheus",
    "qemu-x86_64": "Debian's qemu-user",
}


def tool(name: str) -> str:
    """Where the program is: on the PATH, or where `.ci/run` puts helm."""
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), str(ROOT / ".build/helm/bin")]))
    if not found:
        raise FileNotFoundError(f"{name} is not on the PATH: install it, for example from {PACKAGES[name]}")
    return found
