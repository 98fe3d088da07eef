"""The platforms that Faro builds for, under the names that jars, archives and wheels give them."""

from __future__ import annotations

from dataclasses import dataclass

GLIBC = "2.17"
#: The first with `preadv`.
MACOS = "11.0"


@dataclass(frozen=True)
class Platform:
    system: str
    arch: str

    @property
    def name(self) -> str:
        return f"{self.system}-{self.arch}"

    @property
    def triple(self) -> str:
        return f"{self.arch}-{'unknown-linux-gnu' if self.system == 'linux' else 'apple-darwin'}"

    @property
    def zig_target(self) -> str:
        return f"{self.triple}.{GLIBC}" if self.system == "linux" else self.triple

    @property
    def library(self) -> str:
        return "libfaro_jni.so" if self.system == "linux" else "libfaro_jni.dylib"

    def wheel_tag(self, portable: bool) -> str:
        """Only what was linked against the old glibc may claim it."""
        if self.system == "macos":
            return f"macosx_{MACOS.replace('.', '_')}_{self.arch.replace('aarch64', 'arm64')}"
        if portable:
            return f"manylinux_{GLIBC.replace('.', '_')}_{self.arch}.manylinux2014_{self.arch}"
        return f"linux_{self.arch}"


PLATFORMS = [Platform(system, arch) for system in ("linux", "macos") for arch in ("x86_64", "aarch64")]


def find(name: str) -> Platform:
    """The platform with this name or Rust triple."""
    for platform in PLATFORMS:
        if name in (platform.name, platform.triple):
            return platform
    raise SystemExit(f"Faro does not build for {name}, only for {', '.join(each.name for each in PLATFORMS)}.")
