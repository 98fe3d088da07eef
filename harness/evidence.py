"""What Spark and Faro say has happened since some moment: retries, reruns and log lines."""

import re
import time
from dataclasses import dataclass
from datetime import datetime

from pyspark.sql import SparkSession

from harness.driver import Driver
from harness.nodes import Cluster
from harness.spark import Stages, collect_garbage
from harness.waiting import until

FARO_LINE = re.compile(r"^([\d:.]+) \d+ \w+ faro: (.*)$", re.MULTILINE)
DAY_S = 24 * 3600


@dataclass(frozen=True)
class Line:
    clock: str
    text: str

    def seconds_after(self, moment: float) -> float:
        """How long after the wall clock's `moment` it was logged."""
        logged = datetime.combine(datetime.fromtimestamp(moment), datetime.strptime(self.clock, "%H:%M:%S.%f").time())
        return (logged.timestamp() - moment + DAY_S / 2) % DAY_S - DAY_S / 2


class Evidence(Stages):
    def __init__(self, driver: Driver, spark: SparkSession) -> None:
        super().__init__(spark)
        self._driver = driver
        self._log_start = len(driver.log())

    def stage_retries(self) -> int:
        return sum(stage["status"] == "FAILED" for stage in self.all())

    def maps_run(self) -> int:
        """The map tasks that succeeded, each as often as it did."""
        return sum(stage["numCompleteTasks"] for stage in self.all() if stage["shuffleWriteRecords"])

    def assert_nothing_redone(self, maps: int) -> None:
        seen = {"failed tasks": self.total("numFailedTasks"), "retries": self.stage_retries(), "maps": self.maps_run()}
        assert seen == {"failed tasks": 0, "retries": 0, "maps": maps}, seen

    def assert_recomputed_once(self, maps: int) -> None:
        seen = {"retries": self.stage_retries(), "maps": self.maps_run()}
        assert seen == {"retries": 1, "maps": 2 * maps}, seen

    def log(self) -> str:
        return self._driver.log()[self._log_start :]

    def lines(self, pattern: str) -> list[Line]:
        """Faro's log lines that match, from the driver and the executors."""
        # They reach the file by way of another thread.
        time.sleep(0.1)
        return [Line(clock, text) for clock, text in FARO_LINE.findall(self.log()) if re.search(pattern, text)]

    def await_lines(self, pattern: str) -> list[Line]:
        return until(lambda: self.lines(pattern), f"a log line like {pattern!r}", within_s=15)


def running_tasks(spark: SparkSession) -> list[int]:
    """How many task slots the scheduler counts as taken, for each executor that it knows."""
    counts = spark.sparkContext._jsc.sc().taskScheduler().runningTasksByExecutors().values().mkString(" ")
    return [int(count) for count in counts.split()]


def await_empty_disks(spark: SparkSession, cluster: Cluster) -> None:
    """Collects the driver's garbage until the workers have deleted every shuffle."""

    def are_empty() -> bool:
        collect_garbage(spark)
        time.sleep(0.3)
        return not cluster.data_files()

    until(are_empty, "the workers to delete every shuffle", within_s=30)
