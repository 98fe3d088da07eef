"""What a suite is given and what it gives back."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Figure(StrEnum):
    """Something measured, of which less is better."""

    WALL = "Wall time, s"
    FLOOR = "Wall time without the exchange, s"
    SLOWDOWN = "Wall time over that with the flood aimed elsewhere"
    ELSEWHERE = "Wall time with the flood aimed elsewhere, s"
    ALONE = "Wall time without a flood, s"
    CPU = "CPU of the whole machine, s"
    SERVER_CPU = "CPU of the shuffle servers, s"
    USER_CPU = "CPU outside the kernel, s"
    KERNEL_CPU = "CPU in the kernel, s"
    PROCESS_PEAK = "Peak resident memory, MiB"
    WRITTEN = "Shuffle bytes per copy as reported to Spark, MB"
    STORED = "Bytes per copy in files, MB"
    EXECUTOR_PEAK = "Peak memory of an executor so far, MiB"
    SERVER_PEAK = "Peak memory of a shuffle server so far, MiB"
    RUN_WALL = "Wall time of a run, ms"
    LOSS = "Throughput lost, %"
    LOSS_ERROR = "Two standard errors of that loss, %"
    HTTP_CPU = "CPU of the workers' HTTP threads, % of a core"
    PAGE_WALL = "Wall time of a page, ms"
    PAGE_CPU = "CPU of the console, ms"
    PAGE_SIZE = "Size of the page's data, kB"
    MAP_WALL = "Wall time of the maps, s"
    REDUCE_WALL = "Wall time of the reducers, s"
    DEVICE_READS = "Reads that reached the device"
    DEVICE_READ = "Bytes read from the device, MB"
    READ_CALLS = "Read calls by executors and servers"
    SENT = "Bytes sent over the executors' links, MB"
    MASTER_START = "From a master's start to its first placed shuffle, ms"
    PLACEMENT = "Placing a shuffle, ms"
    HANDLE = "A shuffle's handle, KB"
    CONNECTIONS = "A master's connections to workers"
    HOLDERS = "Workers that hold the shuffle"
    TOLD = "Workers to which the master sent anything"
    WOKEN = "Workers that ZooKeeper woke"
    FREED = "Until every worker has freed the shuffle, ms"
    PINGS = "Requests to ZooKeeper in a second"
    TRANSACTIONS = "ZooKeeper's transactions"
    READS = "ZooKeeper's reads"
    READ_BYTES = "Bytes read from ZooKeeper, KB"
    EVENTS = "Watch events that ZooKeeper sent"
    FAILED_PUSHES = "Tries at the dead worker"
    REALLOCATIONS = "Reallocations"


@dataclass
class Result:
    """One job under one system. `digest` is equal under every correct system."""

    job: str
    digest: str
    figures: dict[Figure, float]


class Options(argparse.Namespace):
    """The command line; `python -m bench --help` explains each."""

    suites: list[str]
    systems: list[str]
    only: list[str]
    runs: int | None
    scale: float
    conf: list[str]
    dist: Path
    celeborn: Path | None
    tpch: Path
    rate: str
    out: Path

    def wants(self, job: str) -> bool:
        return not self.only or job in self.only

    def scaled(self, count: int) -> int:
        return max(1, int(count * self.scale))


@dataclass(frozen=True)
class Suite:
    """`run` measures every job under the named system. The first figure of its results is the one charted."""

    method: str | None
    run: Callable[[str, Options], Iterator[Result]]
    takes_celeborn: bool = True
    needs_own_network: bool = False
    #: Those that it compares, whatever the command line says.
    only_systems: tuple[str, ...] = ()
    runs_spark: bool = True
