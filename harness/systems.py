"""Shuffle systems: their running servers, and the Spark settings that reach them."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.servers import LOOPBACK, Host, Server, free_port, running

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
FARO_JAR = "faro-spark.jar"
FARO_MANAGER = "org.apache.spark.shuffle.faro.FaroShuffleManager"
DEFAULT_COPIES = 2


@dataclass
class System:
    """A shuffle implementation, ready for Spark. The default is Spark's own."""

    jar: Path | None = None
    conf: dict[str, str] = field(default_factory=dict)
    servers: list[Server] = field(default_factory=list)


def faro_worker(folder: Path, flags: Sequence[str] = (), host: Host = LOOPBACK, dist: Path = DIST) -> Server:
    port = free_port()
    command = [str(dist / "faro"), "worker", "--listen", f"{host.address}:{port}", "--dir", str(folder), *flags]
    return Server(command, port, folder, host=host)


def faro_settings(addresses: Iterable[str]) -> dict[str, str]:
    """Spark's settings for these workers, with no fallback that could hide their failure."""
    return {
        "spark.shuffle.manager": FARO_MANAGER,
        "spark.faro.cluster": ",".join(addresses),
        "spark.faro.fallback": "false",
    }


def faro_local(dist: Path = DIST) -> System:
    """Faro's local store, which has no servers."""
    return System(dist / FARO_JAR, {"spark.shuffle.manager": FARO_MANAGER})


@contextlib.contextmanager
def faro(hosts: Sequence[Host] = (LOOPBACK,) * 3, flags: Sequence[str] = (), dist: Path = DIST) -> Iterator[System]:
    """Faro with a worker on each of `hosts`."""
    with tempfile.TemporaryDirectory(prefix="faro-workers-") as root:
        workers = [faro_worker(Path(root, f"worker{index}"), flags, host, dist) for index, host in enumerate(hosts)]
        with running(workers):
            yield System(dist / FARO_JAR, faro_settings(worker.address for worker in workers), workers)
