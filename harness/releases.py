"""The releases of Spark that the jars are tested on, and their class paths, which Maven fetches."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.systems import DIST, ROOT

#: The Java programs that check the jars against these releases.
COMPAT = ROOT / "jvm/compat"
POM = '<project xmlns="http://maven.apache.org/POM/4.0.0"><modelVersion>4.0.0</modelVersion>{}</project>'
BUILD_CLASSPATH = "org.apache.maven.plugins:maven-dependency-plugin:3.1.1:build-classpath"
NOTHING_MORE = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
NO_ROCKSDB = NOTHING_MORE.replace("*", "org.rocksdb", 1)


@dataclass(frozen=True)
class Release:
    """The last whole release of a minor version of Spark, and the Scala that it was built with."""

    spark: str
    scala: str

    def __str__(self) -> str:
        return f"{self.spark}_{self.scala_binary}"

    @property
    def minor(self) -> tuple[int, int]:
        major, minor, _ = self.spark.split(".")
        return int(major), int(minor)

    @property
    def scala_binary(self) -> str:
        return self.scala.rpartition(".")[0]

    @property
    def jar(self) -> Path:
        """Faro's jar for this release."""
        return DIST / ("faro-spark2.jar" if self.minor < (3, 0) else "faro-spark.jar")

    def module(self, name: str) -> str:
        return f"org.apache.spark:spark-{name}_{self.scala_binary}:{self.spark}"


RELEASES = [
    Release("2.4.8", "2.11.12"),
    Release("2.4.8", "2.12.10"),
    Release("3.0.3", "2.12.10"),
    Release("3.1.3", "2.12.10"),
    Release("3.2.4", "2.12.15"),
    Release("3.2.2", "2.13.5"),
    Release("3.3.4", "2.12.15"),
    Release("3.3.4", "2.13.8"),
    Release("3.4.4", "2.12.17"),
    Release("3.4.3", "2.13.8"),
    Release("3.5.10", "2.12.18"),
    Release("3.5.10", "2.13.8"),
    Release("4.0.5", "2.13.16"),
    Release("4.1.4", "2.13.17"),
    Release("4.2.1", "2.13.18"),
    Release("4.3.0", "2.13.18"),
]


def release(minor: str) -> Release:
    """The first release of a minor version such as `3.0`."""
    return next(known for known in RELEASES if known.spark.startswith(f"{minor}."))


def dependency(coordinates: str, more: str = "") -> str:
    """A pom's element for `group:artifact:version`."""
    group, artifact, version = coordinates.split(":")
    names = f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>"
    return f"<dependency>{names}{more}</dependency>"


def to_link(release: Release) -> list[str]:
    """Only the jars that Faro refers to, and those that Spark's classes need in order to be looked into."""
    modules = ["core", "sql", "catalyst", "unsafe", "network-common", "network-shuffle"]
    if release.minor >= (3, 5):
        modules += ["common-utils", "sql-api"]
    if release.minor >= (4, 1):
        modules += ["common-utils-java"]
    slf4j = "1.7.16" if release.minor < (3, 4) else "2.0.6"
    others = [f"org.scala-lang:scala-library:{release.scala}", f"org.slf4j:slf4j-api:{slf4j}"]
    others += ["com.esotericsoftware:kryo-shaded:4.0.2", "log4j:log4j:1.2.17"]
    others += [f"org.apache.logging.log4j:log4j-{part}:2.20.0" for part in ("api", "core")]
    return [dependency(jar, NOTHING_MORE) for jar in [*map(release.module, modules), *others]]


def to_run(release: Release) -> list[str]:
    """Spark SQL with all that it needs."""
    return [dependency(release.module(name), NO_ROCKSDB) for name in ("core", "sql")]


def classpaths(releases: Sequence[Release], needs: Callable[[Release], list[str]]) -> dict[Release, list[Path]]:
    """The jars of each release, in Maven's local repository. One run of Maven serves them all."""
    with tempfile.TemporaryDirectory(prefix="faro-releases-") as root:

        def write_pom(name: str, body: str) -> None:
            names = f"<groupId>faro</groupId><artifactId>{name}</artifactId><version>0</version>"
            Path(root, f"{name}.xml").write_text(POM.format(f"{names}<packaging>pom</packaging>{body}"))

        for release in releases:
            listing = f"<properties><mdep.outputFile>{release}.path</mdep.outputFile></properties>"
            write_pom(str(release), f"{listing}<dependencies>{''.join(needs(release))}</dependencies>")
        write_pom("all", f"<modules>{''.join(f'<module>{release}.xml</module>' for release in releases)}</modules>")
        subprocess.run(["mvn", "-q", "-B", "-T4", "-f", "all.xml", BUILD_CLASSPATH], cwd=root, check=True)
        listed = {release: Path(root, f"{release}.path").read_text() for release in releases}
        return {release: [Path(jar) for jar in jars.split(os.pathsep)] for release, jars in listed.items()}
