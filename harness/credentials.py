"""A cluster's credential files, made and changed with the real `faro credentials`."""

import contextlib
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.servers import LOOPBACK, Host
from harness.systems import DIST, System, faro


class Credentials:
    """The directory that `faro credentials init` makes."""

    def __init__(self, directory: Path, dist: Path = DIST) -> None:
        self._faro = dist / "faro"
        self.directory = directory
        self.worker = self.file("worker")
        self.tenant = self.file("default")
        self.operator = self.file("operator")
        self.authority_certificate = directory / "authority.pem"
        self.run("init")

    def run(self, action: str, *arguments: str) -> str:
        """Runs `faro credentials ACTION DIR ARGUMENTS…`, and returns what it prints."""
        command = [str(self._faro), "credentials", action, str(self.directory), *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def file(self, name: str) -> Path:
        return self.directory / f"{name}.toml"

    def add(self, name: str, *flags: str) -> Path:
        """Adds a tenant, with flags such as `--quota`, and returns its file."""
        self.run("add", name, *flags)
        return self.file(name)

    @property
    def worker_flags(self) -> list[str]:
        return ["--credentials", str(self.worker)]

    @property
    def console_token(self) -> str:
        return (self.directory / "console.token").read_text().strip()

    def secrets(self) -> set[str]:
        """Every secret in the directory, as it is written there."""
        texts = [path.read_text() for path in self.directory.glob("*.toml")]
        found = {secret for text in texts for secret in re.findall(r'^(?:key|secret) = "(.+)"$', text, re.MULTILINE)}
        return found | {self.console_token}


@dataclass
class Secured(System):
    credentials: Credentials = field(kw_only=True)


@contextlib.contextmanager
def secured(hosts: Sequence[Host] = (LOOPBACK,) * 3, flags: Sequence[str] = (), dist: Path = DIST) -> Iterator[Secured]:
    """Faro with new credentials and a worker on each of `hosts`, for the tenant `default`."""
    with tempfile.TemporaryDirectory(prefix="faro-credentials-") as directory:
        credentials = Credentials(Path(directory), dist)
        with faro(hosts, [*credentials.worker_flags, *flags], dist) as system:
            conf = system.conf | {"spark.faro.credentials": str(credentials.tenant)}
            yield Secured(system.jar, conf, system.servers, credentials=credentials)
