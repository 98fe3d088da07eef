"""Six shuffle-heavy Spark SQL jobs. Each figure is the median of the runs, by default three, after a warm-up."""

from collections.abc import Iterator
from functools import partial

from bench import rig, workloads
from bench.model import Figure, Options, Result, Suite
from harness.rows import digest
from harness.spark import settings


def run(system: str, options: Options) -> Iterator[Result]:
    runs = options.runs or 3
    with rig.start(system, options, workloads.CONF) as on:
        # JVM executors and servers take a few jobs to reach their speed.
        for _ in range(3):
            workloads.warm_up(on.spark, options)
        for name, work in workloads.chosen(options).items():
            with settings(on.spark, work.conf):
                figures = on.measure(partial(work.run, on.spark), runs) | on.peaks()
                if work.has_floor and system == rig.SPARK:
                    figures[Figure.FLOOR] = on.measure(partial(work.run_without_exchange, on.spark), runs)[Figure.WALL]
                yield Result(name, digest(work.query(on.spark)), figures)


SUITE = Suite(__doc__, run)
