"""A small job (a million rows of hashes, 8 maps, 50 partitions) beside `faro bench`, which floods three workers.

The flood is aimed in turn at the job's own workers and at three others on the same machine and disk. It pushes twice a
worker's 256 MiB of memory to each, reads that back, and begins again. Times are means, since a flood has phases.
"""

import contextlib
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench import rig
from bench.model import Figure, Options, Result, Suite
from harness import systems
from harness.rows import digest, noise
from harness.systems import System

WORKER_FLAGS = ["--memory", "256MiB"]
FLOODS = {
    "8-connections": [],
    "256-connections": ["--connections", "256"],
    "small-blocks": ["--connections", "64", "--block-size", "200"],
}
ROUNDS = 2


@contextlib.contextmanager
def flood(target: System, flags: Sequence[str], options: Options) -> Iterator[None]:
    """Keeps a flood going, and fails if any run of it does."""
    cluster = target.conf["spark.faro.cluster"]
    command = [str(options.dist / "faro"), "bench", "--cluster", cluster, "--size", "512MiB", *flags]
    ended = threading.Event()

    def repeat() -> None:
        while not ended.is_set():
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
                while process.poll() is None:
                    if ended.wait(0.02):
                        process.terminate()
                        process.communicate()
                        return
                if process.returncode:
                    raise SystemExit(f"The flood failed: {process.communicate()[1]}")

    with ThreadPoolExecutor(1) as pool:
        flooding = pool.submit(repeat)
        try:
            # For the workers' memory to fill.
            time.sleep(0.5)
            yield
        finally:
            ended.set()
            flooding.result()


def run(system: str, options: Options) -> Iterator[Result]:
    if system != rig.FARO:
        return
    with (
        rig.start(system, options, {}, WORKER_FLAGS) as on,
        systems.faro(flags=WORKER_FLAGS, dist=options.dist) as others,
    ):
        source = noise(on.spark, options.scaled(1_000_000), 8)
        query, checked = source.repartition(50, "w0"), digest(source)
        job = partial(rig.drain, query)
        alone = on.measure(job, 3, warm_ups=6)[Figure.WALL]

        def beside(target: System, flags: Sequence[str]) -> float:
            runs = options.runs or 3
            with flood(target, flags, options):
                began = time.monotonic()
                for _ in range(runs):
                    job()
                return (time.monotonic() - began) / runs

        for name in filter(options.wants, FLOODS):
            with flood(on.system, FLOODS[name], options):
                if digest(query) != checked:
                    raise SystemExit(f"Beside the flood {name}, the job gave other rows than it was given.")
            rounds = [[beside(target, FLOODS[name]) for target in (others, on.system)] for _ in range(ROUNDS)]
            elsewhere, here = map(statistics.mean, zip(*rounds, strict=True))
            figures = {Figure.SLOWDOWN: here / elsewhere, Figure.WALL: here, Figure.ELSEWHERE: elsewhere}
            yield Result(name, checked, figures | {Figure.ALONE: alone})


SUITE = Suite(__doc__, run, takes_celeborn=False)
