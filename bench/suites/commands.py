"""`faro status` and `faro check` from start to exit, over 3 workers and over the 1,500 of the `crowd` suite.

Each worker holds data of 16 applications, and there is no TLS. A time is the median of three runs.
"""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.model import Figure, Options, Result, Suite
from bench.rig import FARO
from bench.suites.crowd import PROCESSES, crowd, leave_data
from harness import systems

COMMANDS = ("status", "status --all --json", "check")


def time_each(faro: Path, cluster: str, runs: int) -> Iterator[Result]:
    def once(command: str) -> float:
        began = time.monotonic()
        subprocess.run([faro, *command.split(), "--cluster", cluster], check=True, stdout=subprocess.DEVNULL)
        return 1000 * (time.monotonic() - began)

    for command in COMMANDS:
        took = statistics.median(once(command) for _ in range(runs))
        yield Result(f"{command}, {len(cluster.split(','))} workers", "", {Figure.RUN_WALL: took})


def run(_system: str, options: Options) -> Iterator[Result]:
    faro, runs = options.dist / "faro", options.runs or 3
    with systems.faro(dist=options.dist) as few:
        cluster = ",".join(worker.address for worker in few.servers)
        leave_data(options.dist, cluster)
        yield from time_each(faro, cluster, runs)
    with crowd(options.scaled(PROCESSES), options.dist) as (_, cluster):
        yield from time_each(faro, cluster, runs)


SUITE = Suite(__doc__, run, only_systems=(FARO,), runs_spark=False)
