"""A real ZooKeeper server, and an operator's tools for it."""

import contextlib
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.servers import LOOPBACK, Host, Server, free_port, running
from harness.systems import ROOT
from harness.waiting import until

PATH = "/faro"


class ZooKeeper(Server):
    @property
    def url(self) -> str:
        """What `--registry` and `spark.faro.cluster` take."""
        return f"zk://{self.address}{PATH}"

    def start(self) -> None:
        super().start()
        until(lambda: "Mode:" in self.ask("srvr"), "ZooKeeper to serve")

    def ask(self, word: str) -> str:
        """The answer to a four-letter word, or nothing if the server gives none."""
        with contextlib.suppress(OSError), socket.create_connection((self.host.address, self.port), 5) as connection:
            connection.sendall(word.encode())
            return connection.makefile().read()
        return ""

    def ephemerals(self, under: str) -> dict[str, str]:
        """The paths of the ephemeral nodes beneath `under`, each with its session."""
        found, session = {}, ""
        for line in map(str.strip, self.ask("dump").splitlines()):
            if line.endswith(":"):
                session = line[:-1]
            elif line.startswith(f"{under}/"):
                found[line] = session
        return found

    def workers(self) -> dict[str, str]:
        """The paths of the registered workers, each with its session."""
        return self.ephemerals(f"{PATH}/workers")

    def await_workers(self, count: int) -> None:
        until(lambda: len(self.workers()) == count, f"{count} workers to be registered")

    def shell(self, *commands: str) -> str:
        """Types `commands` into ZooKeeper's own command line, and returns what it prints."""
        jars = ROOT / ".build" / "zookeeper" / "*"
        java = ["java", "-XX:TieredStopAtLevel=1", "-cp", str(jars), "org.apache.zookeeper.ZooKeeperMain"]
        typed = "".join(f"{command}\n" for command in [*commands, "quit"])
        ran = subprocess.run([*java, "-server", self.address], input=typed, capture_output=True, text=True, timeout=60)
        return ran.stdout + ran.stderr


@contextlib.contextmanager
def zookeeper(host: Host = LOOPBACK, longest_session_s: float = 40) -> Iterator[ZooKeeper]:
    """An empty server. Started again after a stop, it has its nodes and sessions still."""
    with tempfile.TemporaryDirectory(prefix="faro-zookeeper-") as root:
        folder, port = Path(root, "zookeeper"), free_port()
        script = ROOT / "harness" / "zookeeper-server" / "run.sh"
        command = [str(script), str(folder), host.address, str(port), str(round(longest_session_s * 1000))]
        server = ZooKeeper(command, port, folder, host=host)
        with running([server]):
            yield server
