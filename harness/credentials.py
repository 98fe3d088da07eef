"""A cluster's credential files, made and changed with the real `faro credentials`."""

import re
import subprocess
from pathlib import Path

from harness.systems import DIST


class Credentials:
    """The directory that `faro credentials init` makes."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.worker = self.file("worker")
        self.tenant = self.file("default")
        self.operator = self.file("operator")
        self.authority_certificate = directory / "authority.pem"
        self.run("init")

    def run(self, action: str, *arguments: str) -> str:
        """Runs `faro credentials ACTION DIR ARGUMENTS…`, and returns what it prints."""
        command = [str(DIST / "faro"), "credentials", action, str(self.directory), *arguments]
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
