"""Workers that serve HTTP, and a client for it."""

import contextlib
import http.client
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness.servers import LOOPBACK, Server, free_port, running
from harness.systems import DIST, FARO_JAR, System, faro_settings, faro_worker
from harness.waiting import PATIENCE_S, until


@dataclass(frozen=True)
class Console:
    """One worker's HTTP port."""

    port: int
    token: str = ""

    @property
    def address(self) -> str:
        return f"{LOOPBACK.address}:{self.port}"

    def get(self, path: str) -> tuple[int, str]:
        """The status and the body, or a status of 0 if nothing listens."""
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=PATIENCE_S)) as connection:
            try:
                connection.request("GET", path, headers=headers)
            except ConnectionRefusedError:
                return 0, ""
            response = connection.getresponse()
            return response.status, response.read().decode()

    def await_start(self) -> None:
        until(lambda: self.get("/healthz")[0] == 200, f"{self.address} to serve HTTP")

    def view(self, **which: object) -> Any:
        return json.loads(self.get(f"/view?{urlencode(which)}")[1])

    def total(self, metric: str, label: str = "") -> float:
        """The sum of the series of `metric`, or of those with `label`, as in `source="disk"`."""
        series = re.findall(rf"^{metric}({{.*}}) (\S+)$", self.get("/metrics")[1], re.MULTILINE)
        assert series, f"{metric} is not served"
        return sum(float(value) for labels, value in series if label in labels)


def console_of(worker: Server, token: str = "") -> Console:
    return Console(int(worker.command[worker.command.index("--http") + 1].rpartition(":")[2]), token)


@contextlib.contextmanager
def watched(flags: Sequence[Sequence[str]], dist: Path = DIST) -> Iterator[System]:
    """A worker for each list of `flags`. Each has a console that shows them all."""
    with tempfile.TemporaryDirectory(prefix="faro-workers-") as root:
        workers = [faro_worker(Path(root, f"worker{index}"), own, dist=dist) for index, own in enumerate(flags)]
        conf = faro_settings(worker.address for worker in workers)
        for worker in workers:
            worker.command += ["--http", Console(free_port()).address, "--cluster", conf["spark.faro.cluster"]]
        with running(workers):
            for worker in workers:
                console_of(worker).await_start()
            yield System(dist / FARO_JAR, conf, workers)
