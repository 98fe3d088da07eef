"""Runs Cargo and Maven. Their outputs stay apart from those of `make dist`, which suit only the machine at hand."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from package import platforms
from package.platforms import Platform

ROOT = Path(__file__).resolve().parent.parent
CRATES = ["--locked", "-p", "faro-cli", "-p", "faro-jni"]
JDK = 17


def run(*command: str | Path, **env: str) -> str:
    """What the command prints. If it fails, so does the build, with that as its error."""
    done = subprocess.run(command, cwd=ROOT, env={**os.environ, **env}, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        said = "".join(line for line in done.stdout.splitlines(keepends=True) if not line.startswith("{"))
        raise SystemExit(f"{said}Faro's build failed at: {' '.join(map(str, command))}")
    return done.stdout


def require_tools() -> None:
    """Names all that is missing at once, before minutes of compiling."""
    compiler = os.environ.get("CC") or "cc"
    tools = {"cargo": "Rust (https://rustup.rs)", compiler.split()[0]: "a C compiler", "mvn": "Maven"}
    missing = [f"{what}: `{tool}` is not on the PATH" for tool, what in tools.items() if not shutil.which(tool)]
    home = os.environ.get("JAVA_HOME")
    javac = os.path.join(home, "bin/javac") if home else "javac"
    found = _javac_version(javac)
    if found < JDK:
        missing.append(f"JDK {JDK} or later: `{javac}` " + (f"is of Java {found}" if found else "does not run"))
    if missing:
        raise SystemExit("\n  ".join(["Building Faro from source needs", *missing]) + "\nA built wheel needs none.")


def host() -> Platform:
    return platforms.find(run("cargo", "-vV").partition("host: ")[2].split()[0])


def native(platform: Platform, portable: bool, libraries: Path) -> Path:
    """Builds the library into its place under `libraries`, and returns the command."""
    cargo = ["cargo-zigbuild", "zigbuild", "--target", platform.zig_target] if portable else ["cargo", "build"]
    flags = _portable_flags() if portable else {}
    options = ["--release", *CRATES, "--message-format=json-render-diagnostics"]
    messages = run(*cargo, *options, MACOSX_DEPLOYMENT_TARGET=platforms.MACOS, **flags).splitlines()
    built = {Path(file).name: Path(file) for line in messages for file in json.loads(line).get("filenames", [])}
    (libraries / platform.name).mkdir(parents=True)
    shutil.copy(built[platform.library], libraries / platform.name)
    return built["faro"]


def jars(modules: Sequence[str], libraries: Path) -> list[Path]:
    """Builds these modules' jars, each with all that is in `libraries`."""
    # Maven would keep the libraries of an earlier build.
    for earlier in ROOT.glob("jvm/*/target/package"):
        shutil.rmtree(earlier)
    selection = ["-f", "jvm/pom.xml", "-pl", ",".join(modules), "-am"]
    run("mvn", "-q", "-B", *selection, f"-Dnative.libraries={libraries}", "package")
    return [ROOT / f"jvm/{module}/target/package/faro-{module}.jar" for module in modules]


def _portable_flags() -> dict[str, str]:
    """They replace any for this machine's CPU, and keep the builder's home out of the paths in panic messages."""
    cargo_home = os.environ.get("CARGO_HOME") or Path.home() / ".cargo"
    flags = {"CARGO_ENCODED_RUSTFLAGS": f"--remap-path-prefix={cargo_home}=cargo"}
    return {**flags, "CFLAGS": ""} if "CFLAGS" in os.environ else flags


def _javac_version(javac: str) -> int:
    try:
        done = subprocess.run([javac, "-version"], capture_output=True, text=True)
    except OSError:
        return 0
    version = re.search(r"javac (?:1\.)?(\d+)", done.stdout + done.stderr)
    return int(version[1]) if version else 0
