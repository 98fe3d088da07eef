"""Core jobs with each executor and worker in a network namespace, behind a link limited to `--rate` each way.

Spark's own shuffle crosses the same links; with two executors, half of its reads stay on their host. The run that
checks a job's rows is also its warm-up. `--only` picks other core jobs than the default three.
"""

import contextlib
from collections.abc import Iterator
from functools import partial

from bench import network, rig, workloads
from bench.model import Figure, Options, Result, Suite
from harness import systems
from harness.driver import launch
from harness.rows import digest
from harness.spark import settings

DEFAULT_JOBS = ("repartition", "narrow", "noise")


def run(system: str, options: Options) -> Iterator[Result]:
    runs = options.runs or 1
    with contextlib.ExitStack() as stack:
        hosts = stack.enter_context(network.hosts(5, options.rate))
        executors, workers = hosts[:2], hosts[2:]
        shuffle = systems.faro_local(options.dist) if system == rig.FARO_LOCAL else systems.System()
        if system == rig.FARO:
            shuffle = stack.enter_context(systems.faro(workers, ["--insecure"], options.dist))
        driver = stack.enter_context(launch(shuffle.jar, network.HUB))
        master = stack.enter_context(driver.standalone(executors))
        on = rig.Rig(shuffle, driver, driver.session(master, rig.session_conf(shuffle, options, workloads.CONF)))
        for name, work in workloads.chosen(options).items():
            if options.only or name in DEFAULT_JOBS:
                with settings(on.spark, work.conf):
                    checked = digest(work.query(on.spark))
                    before = sum(map(network.sent_bytes, executors))
                    figures = on.measure(partial(work.run, on.spark), runs, warm_ups=0)
                    figures[Figure.SENT] = (sum(map(network.sent_bytes, executors)) - before) / runs / rig.MB
                yield Result(f"{name} at {options.rate}", checked, figures)


SUITE = Suite(__doc__, run, takes_celeborn=False, needs_own_network=True)
