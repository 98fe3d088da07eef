"""Sets up one shuffle system under a fresh Spark, and times jobs on it."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import psutil
from pyspark.sql import DataFrame, SparkSession

from bench import celeborn
from bench.model import Figure, Options
from harness import systems
from harness.credentials import secured
from harness.driver import Driver, launch
from harness.servers import Server, peak_mib
from harness.spark import Stages
from harness.systems import System

SPARK, CELEBORN, FARO = "spark", "celeborn", "faro"
FARO_TLS, FARO_LOCAL = "faro-tls", "faro-local"
GNU_SORT = "gnu-sort"
FLINK, HADOOP = "flink", "hadoop"
TITLES = {
    SPARK: "Spark's own",
    FLINK: "Flink's own",
    CELEBORN: "Celeborn, tuned",
    FARO: "Faro",
    FARO_TLS: "Faro with TLS",
    FARO_LOCAL: "Faro, local",
    GNU_SORT: "GNU sort",
    HADOOP: "Hadoop's own",
}
MB = 10**6
TWO_EXECUTORS = "local-cluster[2,1,4096]"
BASE = {
    "spark.executor.memory": "4g",
    # Two executors on one machine would otherwise open each other's files, as no cluster can.
    "spark.shuffle.readHostLocalDisk": "false",
}


@dataclass
class Rig:
    system: System
    driver: Driver
    spark: SparkSession

    def measure(self, job: Callable[[], object], runs: int, warm_ups: int = 1) -> dict[Figure, float]:
        """Medians over `runs` runs, after `warm_ups` that bring the JVMs up to speed."""
        for _ in range(warm_ups):
            job()
        samples = [self._run_once(job) for _ in range(runs)]
        return {figure: statistics.median(sample[figure] for sample in samples) for figure in samples[0]}

    def peaks(self) -> dict[Figure, float]:
        peaks = {Figure.EXECUTOR_PEAK: max(peak_mib(executor.pid) for executor in self.driver.executors())}
        if self.system.servers:
            peaks[Figure.SERVER_PEAK] = max(server.peak_mib() for server in self.system.servers)
        return peaks

    def _run_once(self, job: Callable[[], object]) -> dict[Figure, float]:
        stages = Stages(self.spark)
        before = clocks(self.system.servers)
        job()
        spent = {figure: now - before[figure] for figure, now in clocks(self.system.servers).items()}
        return spent | {Figure.WRITTEN: stages.total("shuffleWriteBytes") / MB}


def clocks(servers: Sequence[Server] = ()) -> dict[Figure, float]:
    """Readings that only rise, so a run's figures are their differences."""
    cpu = psutil.cpu_times()
    now = {Figure.WALL: time.monotonic(), Figure.CPU: cpu.user + cpu.nice + cpu.system + cpu.irq + cpu.softirq}
    if servers:
        now[Figure.SERVER_CPU] = sum(server.cpu_s() for server in servers)
    return now


def start_system(
    name: str, options: Options, faro_flags: Sequence[str] = ()
) -> contextlib.AbstractContextManager[System]:
    if name == FARO:
        return systems.faro(flags=faro_flags, dist=options.dist)
    if name == FARO_LOCAL:
        return contextlib.nullcontext(systems.faro_local(options.dist))
    if name == FARO_TLS:
        return secured(flags=faro_flags, dist=options.dist)
    if name == CELEBORN and options.celeborn:
        return celeborn.tuned(options.celeborn)
    return contextlib.nullcontext(System())


def session_conf(system: System, options: Options, conf: Mapping[str, str]) -> dict[str, str]:
    return {**BASE, **conf, **system.conf, **dict(pair.split("=", 1) for pair in options.conf)}


@contextlib.contextmanager
def start(name: str, options: Options, conf: Mapping[str, str], faro_flags: Sequence[str] = ()) -> Iterator[Rig]:
    with start_system(name, options, faro_flags) as system, launch(system.jar) as driver:
        yield Rig(system, driver, driver.session(TWO_EXECUTORS, session_conf(system, options, conf)))


def drain(df: DataFrame) -> None:
    """Computes every row of `df` and keeps none."""
    df.write.format("noop").mode("overwrite").save()
