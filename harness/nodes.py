"""Real workers that can be harmed. Each stands behind a proxy, and clients know only the proxies' addresses."""

import contextlib
import shutil
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.proxy import Frame, Proxy, Request
from harness.systems import faro_settings, faro_worker
from harness.waiting import until

#: Flags with which a worker puts even a little data on its disk at once.
FLUSH_AT_ONCE = ("--flush-after", "100ms")

#: Does harm when a frame passes. It returns what to send in the frame's place, or `None` to let it through.
Harm = Callable[["Node", Frame], Iterable[bytes] | None]


@dataclass
class Trap:
    when: Callable[[Frame], bool]
    harm: Harm
    remaining: float
    victims: list["Node"] = field(default_factory=list)
    #: When its harm was last done, by the wall clock.
    sprung_at: float = 0.0
    #: How many of its strikes have ended. They run on the proxies' threads, and a job may end before they do.
    ended: int = 0

    def settle(self) -> None:
        until(lambda: self.ended == len(self.victims), "a fault to be complete")

    def victim(self) -> "Node":
        """The first worker that it struck. Fails if it struck none."""
        assert self.victims, "the fault never happened"
        self.settle()
        return self.victims[0]


class Node:
    """A worker and its address. While the worker is down, the address refuses connections."""

    def __init__(self, folder: Path, cluster: "Cluster") -> None:
        self.server = faro_worker(folder)
        self.up = False
        #: While set, nothing passes between it and tasks. The master still reaches it.
        self.cut_off = False
        #: The requests that were sent to it since it last started.
        self.requests: Counter[Request] = Counter()
        self._command = self.server.command
        self._cluster = cluster
        self._proxy = Proxy(self.server.port, self._relay)
        self.address = self._proxy.address

    def start(self, *flags: str) -> None:
        self.server.command = [*self._command, *flags]
        self.server.start()
        self.up, self.cut_off, self.requests = True, False, Counter()
        self._proxy.open()

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        if self.up:
            self.up = False
            status = self.server.stop(how)
            self._proxy.close()
            assert how != signal.SIGTERM or status == 0, f"the worker ended with {status}: {self.server.log()[-800:]}"

    def restart(self, how: signal.Signals, *flags: str) -> None:
        self.stop(how)
        self.start(*flags)

    def replace(self, *flags: str) -> None:
        """Puts a new worker with an empty directory at this address."""
        self.stop()
        shutil.rmtree(self.server.folder, ignore_errors=True)
        self.start(*flags)

    def freeze(self) -> None:
        self.server.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.server.process.send_signal(signal.SIGCONT)

    def await_master(self) -> None:
        """Returns once a master knows this run of the worker."""
        until(lambda: self.requests[Request.RENEW], f"the master to reach {self.address}")

    def data_files(self) -> list[Path]:
        return sorted(self.server.folder.glob("*.data"))

    def _relay(self, frame: Frame) -> Iterable[bytes]:
        if self.cut_off and not frame.of_master:
            return []
        self.requests[frame.request] += not frame.is_reply
        instead = self._cluster.spring(self, frame)
        return [frame.raw] if instead is None else instead


class Cluster:
    def __init__(self, root: Path, workers: int) -> None:
        self.nodes = [Node(root / f"worker{index}", self) for index in range(workers)]
        #: One more listed address, at which the first worker can be started in place of its own.
        self.spare = Node(self.nodes[0].server.folder, self)
        self.conf = faro_settings(node.address for node in [*self.nodes, self.spare])
        self._traps: list[Trap] = []
        self._lock = threading.Lock()

    def trap(self, when: Callable[[Frame], bool], harm: Harm, times: float = 1) -> Trap:
        """Does `harm` at the next `times` frames that `when` accepts, whichever workers they go to or come from."""
        trap = Trap(when, harm, times)
        with self._lock:
            self._traps.append(trap)
        return trap

    def disarm(self) -> None:
        with self._lock:
            traps, self._traps = self._traps, []
        for trap in traps:
            trap.settle()

    def spring(self, node: Node, frame: Frame) -> Iterable[bytes] | None:
        with self._lock:
            trap = next((trap for trap in self._traps if trap.remaining and trap.when(frame)), None)
            if trap is None:
                return None
            trap.remaining -= 1
            trap.victims.append(node)
        try:
            return trap.harm(node, frame)
        finally:
            with self._lock:
                trap.sprung_at = time.time()
                trap.ended += 1

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        for node in [*self.nodes, self.spare]:
            node.stop(how)

    def start(self, *flags: str) -> None:
        for node in self.nodes:
            node.start(*flags)

    def await_master(self) -> None:
        for node in self.nodes:
            node.await_master()

    def flush(self, *flags: str) -> None:
        """Gets everything that the workers hold onto their disks, by a graceful restart."""
        self.stop(signal.SIGTERM)
        self.start(*flags)
        self.await_master()

    def replace(self, *flags: str) -> None:
        """Destroys every copy of everything, and leaves healthy workers."""
        self.stop()
        for node in self.nodes:
            node.replace(*flags)

    def await_data_on_disk(self) -> None:
        until(lambda: all(node.data_files() for node in self.nodes), "each worker to write a file")

    def data_files(self) -> list[Path]:
        return [path for node in self.nodes for path in node.data_files()]


@contextlib.contextmanager
def cluster(workers: int = 3) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="faro-workers-") as root:
        made = Cluster(Path(root), workers)
        try:
            made.start()
            yield made
        finally:
            made.stop()


def flip_byte(path: Path, at: int) -> None:
    with path.open("r+b") as file:
        file.seek(at)
        (byte,) = file.read(1)
        file.seek(at)
        file.write(bytes([byte ^ 0x55]))


def break_connection(_node: Node, _frame: Frame) -> None:
    """The harm that loses a frame, and its connection with it."""
    raise ConnectionResetError
