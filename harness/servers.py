"""Servers as child processes of this one. Whoever starts a server also stops it."""

import contextlib
import itertools
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

MIB = 1 << 20


@dataclass(frozen=True)
class Host:
    """An address on this machine, and the command prefix that runs a program where that address is."""

    address: str = "127.0.0.1"
    enter: tuple[str, ...] = ()


LOOPBACK = Host()

#: Below those that the system hands out, so that nothing takes a server's port before it starts or while it is down.
_PORTS = itertools.cycle(random.sample(range(10_000, 30_000), 20_000))


def free_port() -> int:
    while True:
        port = next(_PORTS)
        with contextlib.suppress(OSError), socket.create_server((LOOPBACK.address, port)):
            return port


def peak_mib(pid: int) -> float:
    """The most resident memory that a live process has ever held."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@dataclass
class Server:
    """A process that listens on `port` and keeps its data in `folder`. It can be started again once stopped."""

    command: list[str]
    port: int
    folder: Path
    env: dict[str, str] = field(default_factory=dict)
    host: Host = LOOPBACK
    process: subprocess.Popen[bytes] = field(init=False, repr=False)

    @property
    def address(self) -> str:
        return f"{self.host.address}:{self.port}"

    def start(self) -> None:
        """Returns once the server accepts connections."""
        self.folder.mkdir(exist_ok=True)
        with self.folder.with_suffix(".log").open("a") as log:
            command = [*self.host.enter, *self.command]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | self.env)
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection((self.host.address, self.port), 1):
                return
            time.sleep(0.02)
        self.stop()
        raise RuntimeError(f"{self.command[0]} did not listen on {self.address}: {self.log()[-800:]}")

    def stop(self, how: signal.Signals = signal.SIGKILL) -> int:
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(120)

    def restart(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.stop(how)
        self.start()

    def log(self) -> str:
        """What the server has printed, over all its starts."""
        return self.folder.with_suffix(".log").read_text(errors="replace")

    def files(self) -> list[Path]:
        return [path for path in self.folder.rglob("*") if path.is_file()]

    def stored_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.files())

    def cpu_s(self) -> float:
        times = psutil.Process(self.process.pid).cpu_times()
        return times.user + times.system

    def resident_mib(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / MIB

    def peak_mib(self) -> float:
        return peak_mib(self.process.pid)


@contextlib.contextmanager
def running(servers: Iterable[Server]) -> Iterator[None]:
    with contextlib.ExitStack() as started:
        for server in servers:
            server.start()
            started.callback(server.stop)
        yield
