"""Someone who has only the packages: not root, in an empty folder, on a host that hides the checkout and whose /tmp
is mounted noexec. Their Python is the system's, and they have pip and PySpark. Playing them takes root."""

import contextlib
import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.driver import host_env
from harness.homes import DIE_WITH_PARENT
from harness.servers import LOOPBACK, Server, free_port, running
from harness.systems import ROOT

NOBODY = 65534
MOUNTS = """
mount --bind "$1" "$2"
mount -t tmpfs -o mode=000 none "$3"
mount -t tmpfs -o noexec none /tmp
cd "$4"
shift 4
exec "$@"
"""


@dataclass
class Stranger:
    root: Path

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def site(self) -> Path:
        """Where they find pip and PySpark."""
        return self.root / "site"

    def give(self, file: Path) -> str:
        shutil.chown(shutil.copy(file, self.home), NOBODY, NOBODY)
        return file.name

    def command(self, script: str) -> list[str]:
        """Runs a line of shell as them."""
        env = host_env(LOOPBACK) | {
            "HOME": str(self.home),
            "PATH": f"{self.home}/venv/bin:{self.site}/pyspark/bin:/usr/bin:/bin",
            "PYTHONPATH": str(self.site),
            "SPARK_HOME": f"{self.site}/pyspark",
            "SPARK_SCALA_VERSION": "2.12",
        }
        folders = [sysconfig.get_path("purelib"), self.site, ROOT, self.home]
        return [
            *("unshare", "--mount", "sh", "-ec", MOUNTS, "sh", *map(str, folders)),
            *(*DIE_WITH_PARENT, f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
            *("env", "-i", *(f"{key}={value}" for key, value in env.items()), "sh", "-ec", script),
        ]

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(self.command(f"exec {script}"), capture_output=True, text=True, timeout=600)

    def run(self, script: str) -> str:
        """What it prints. It must succeed."""
        done = self.attempt(script)
        assert done.returncode == 0, f"{script}: {done.stdout[-2000:]}{done.stderr[-6000:]}"
        return done.stdout

    @contextlib.contextmanager
    def workers(self, faro: str) -> Iterator[str]:
        """Two workers, run by the command `faro`. Yields their addresses."""
        ports = [free_port(), free_port()]
        commands = {port: f"exec {faro} worker --listen 127.0.0.1:{port} --dir {port}" for port in ports}
        servers = [Server(self.command(script), port, self.root / str(port)) for port, script in commands.items()]
        with running(servers):
            yield ",".join(server.address for server in servers)


@contextlib.contextmanager
def stranger() -> Iterator[Stranger]:
    with tempfile.TemporaryDirectory(prefix="faro-stranger-", dir="/var/tmp") as root:
        os.chmod(root, 0o755)
        someone = Stranger(Path(root))
        someone.site.mkdir()
        someone.home.mkdir()
        shutil.chown(someone.home, NOBODY, NOBODY)
        yield someone
