"""One console over 1,500 real workers: 25 processes of `faro local`, each worker holding data of 16 applications.

A page's time runs from the request to its last byte, and includes the survey. It is taken for the first page, which
opens the connections; as the median of three later ones; from the cache; and with a fifth of the workers frozen.
"Chromium" is the time to the drawn page in a new tab, from the cache. `--scale` multiplies the processes.
"""

import contextlib
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.model import Figure, Options, Result, Suite
from bench.rig import FARO
from bench.suites.watching import frozen, http_cpu_s
from harness.browser import chromium
from harness.console import Console, console_of
from harness.servers import Server, free_port, running
from harness.systems import faro_worker
from harness.waiting import until

PROCESSES = 25
WORKERS_EACH = 60
APPLICATIONS = 16


@contextlib.contextmanager
def crowd(processes: int, dist: Path) -> Iterator[tuple[list[Server], str]]:
    """The processes, and the list of their workers."""

    def local(folder: Path) -> Server:
        port = free_port()
        flags = [f"--workers={WORKERS_EACH}", f"--http={Console(port).address}", f"--dir={folder}", "--memory=32MiB"]
        return Server([str(dist / "faro"), "local", *flags, "--flush-after=1h", "--lease=1h"], port, folder)

    def listed(server: Server) -> str:
        return str(until(lambda: re.findall(r"faro\.cluster=(\S+)\s", server.log()), "the workers' addresses")[0])

    with tempfile.TemporaryDirectory(prefix="faro-crowd-") as root:
        others = [local(Path(root, f"local{index}")) for index in range(processes)]
        with running(others):
            cluster = ",".join(map(listed, others))
            leave_data(dist, cluster)
            yield others, cluster


@contextlib.contextmanager
def watched_crowd(processes: int, dist: Path) -> Iterator[tuple[Server, list[Server]]]:
    """A worker whose console shows all the others, and their processes."""
    with crowd(processes, dist) as (others, cluster), tempfile.TemporaryDirectory(prefix="faro-watcher-") as root:
        flags = ["--http", Console(free_port()).address, "--cluster", cluster]
        watcher = faro_worker(Path(root, "watcher"), flags, dist=dist)
        with running([watcher]):
            console_of(watcher).await_start()
            yield watcher, others


def leave_data(dist: Path, cluster: str) -> None:
    """For each application, kills `faro bench` once it has pushed, before it can release."""
    sizes = ["--size=16KiB", "--batch-size=8KiB", "--block-size=1KiB", "--connections=1"]
    for _ in range(APPLICATIONS):
        with subprocess.Popen([dist / "faro", "bench", "--cluster", cluster, *sizes], stdout=subprocess.PIPE) as bench:
            pushed = any(line.startswith(b"push") for line in bench.stdout or [])
            bench.kill()
        if not pushed:
            raise RuntimeError("faro bench did not push")


def run(system: str, options: Options) -> Iterator[Result]:
    if system != FARO:
        return
    with watched_crowd(options.scaled(PROCESSES), options.dist) as (watcher, others), chromium() as browser:
        console, workers = console_of(watcher), len(others) * WORKERS_EACH + 1
        due = 0.0

        def page(answering: int, cached: bool = False) -> dict[Figure, float]:
            nonlocal due
            time.sleep(0 if cached else max(0, due - time.monotonic()))
            began, cpu = time.monotonic(), http_cpu_s(watcher)
            text = console.get("/view")[1]
            took, view = time.monotonic() - began, json.loads(text)
            due = time.monotonic() + view["period_ms"] / 1000
            if (view["totals"]["answering"], view["application_count"]) != (answering, APPLICATIONS):
                raise RuntimeError(f"the console saw {view['totals']} and {view['application_count']} applications")
            spent = http_cpu_s(watcher) - cpu
            return {Figure.PAGE_WALL: 1000 * took, Figure.PAGE_CPU: 1000 * spent, Figure.PAGE_SIZE: len(text) / 1000}

        yield Result("first", "", page(workers))
        later = [page(workers) for _ in range(3)]
        yield Result("later", "", {figure: statistics.median(it[figure] for it in later) for figure in later[0]})
        yield Result("cached", "", page(workers, cached=True) | {Figure.SERVER_PEAK: watcher.peak_mib()})

        began = time.monotonic()
        browser.get(f"http://{console.address}/")
        drawn = "return document.querySelectorAll('.map a').length"
        until(lambda: browser.execute_script(drawn) == workers, "the map")
        yield Result("Chromium", "", {Figure.PAGE_WALL: 1000 * (time.monotonic() - began)})
        browser.get("about:blank")

        lost = [psutil.Process(other.process.pid) for other in others[: len(others) // 5]]
        with frozen(lost):
            # Their last answers stand until their questions time out.
            yield Result("a fifth just frozen", "", page(workers))
            time.sleep(11)
            yield Result("a fifth known down", "", page(workers - len(lost) * WORKERS_EACH))


SUITE = Suite(__doc__, run, takes_celeborn=False)
