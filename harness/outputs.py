"""The local store's files under a running Spark, and which task wrote each."""

import os
import re
import struct
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from harness.driver import Driver
from harness.spark import Stages

FETCH = re.compile(r"Getting (\d+) .*? non-empty blocks")


@dataclass(frozen=True)
class MapOutput:
    map: int
    attempt: int
    executor: str
    data: Path

    @property
    def index(self) -> Path:
        return self.beside("index")

    def beside(self, extension: str) -> Path:
        """Another of its files, which Spark puts in a folder of its own."""
        return next(self.data.parent.parent.glob(f"*/{self.data.stem}.{extension}"))

    def partitions(self) -> list[bytes]:
        data = self.data.read_bytes()
        return [data[start:end] for start, end in pairwise(longs(self.index))]


def longs(path: Path) -> list[int]:
    return [value for (value,) in struct.iter_unpack(">q", path.read_bytes())]


def map_outputs(driver: Driver, stages: Stages) -> list[MapOutput]:
    """What the map tasks of `stages` committed, in order of map."""
    # The folders of earlier sessions may linger, with the same names in them.
    newest = {int(path.name.split("_")[2]): path for path in sorted(driver.shuffle_files(), key=_modified)}
    tasks = (task for task in stages.tasks() if task["taskMetrics"]["shuffleWriteMetrics"]["recordsWritten"])
    outputs = (MapOutput(task["index"], task["taskId"], task["executorId"], newest[task["taskId"]]) for task in tasks)
    return sorted(outputs, key=lambda output: output.map)


def unfinished(driver: Driver) -> list[str]:
    """Temporary files of maps, be they named or only open in an executor."""
    named = [name for _, _, names in os.walk(driver.scratch) for name in names if re.search(r"\.(data|index)\.", name)]
    return named + [path for executor in driver.executors() for path in _open_files(executor.pid) if "/#" in path]


def fetches(log: str) -> list[int]:
    """How many blocks or batches each of Spark's fetchers was asked for, if `log` has its lines."""
    return [int(count) for count in FETCH.findall(log)]


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0


def _open_files(pid: int) -> list[str]:
    return [os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
