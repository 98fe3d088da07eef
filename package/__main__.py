"""`python -m package [PLATFORM...]` leaves an archive and a wheel in dist/ for each platform, or for this machine's.

The jars are built once, with the libraries of all the platforms named.
"""

from __future__ import annotations

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from package import build, licenses, platforms
from package.build import ROOT, run

DIST = ROOT / "dist"
COPIED = ["CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md", "deploy", "docs"]


def main(names: list[str], scratch: Path) -> None:
    build.require_tools()
    chosen = [platforms.find(name) for name in dict.fromkeys(names)] or [build.host()]
    version = run("cargo", "pkgid", "-p", "faro-cli").strip().rpartition("#")[2].rpartition("@")[2]
    libraries = scratch / "libraries"
    commands = {platform: build.native(platform, True, libraries) for platform in chosen}
    licenses.write(libraries / "licenses", chosen)
    plugins = sorted(pom.parent.name for pom in ROOT.glob("jvm/*/pom.xml") if pom.parent.name != "core")
    jars = build.jars(plugins, libraries)
    DIST.mkdir(exist_ok=True)
    for platform, command in commands.items():
        folder = scratch / f"faro-{version}-{platform.name}"
        folder.mkdir()
        for source in [command, *jars, libraries / "licenses", *(ROOT / name for name in COPIED)]:
            (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name)
        with tarfile.open(scratch / f"{folder.name}.tar.gz", "w:gz", compresslevel=6) as archive:
            archive.add(folder, folder.name, filter=_readable_by_all)
        wheel = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={scratch}"]
        run(*wheel, HATCH_QUIET="1", FARO_PACKAGE_FOLDER=str(folder), FARO_PACKAGE_PLATFORM=platform.name)
    for package in sorted([*scratch.glob("*.tar.gz"), *scratch.glob("*.whl")]):
        Path(shutil.move(package, DIST / package.name)).chmod(0o644)
        print(f"dist/{package.name}")


def _readable_by_all(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Keeps the builder's name and umask out of the archive."""
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="faro-package-") as temporary:
        main(sys.argv[1:], Path(temporary))
