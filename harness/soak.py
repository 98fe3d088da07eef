"""Runs Spark jobs in a loop under random worker faults, then checks that nothing has leaked.

Faults come one at a time, so every job must succeed. The first worker is never restarted, which lets a leak in it grow
for the whole run. The seed fixes the sequence of jobs and that of faults, but not how the two interleave.
"""

import argparse
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import psutil
from pyspark.sql import DataFrame, SparkSession

from harness import nodes
from harness.driver import Driver, launch
from harness.evidence import await_empty_disks
from harness.nodes import Cluster, Node
from harness.proxy import Request
from harness.rows import digest, events, keyed, noise
from harness.servers import MIB
from harness.spark import from_jvm_pairs, jvm_spark, to_jvm_pairs
from harness.systems import DIST, FARO_JAR
from harness.waiting import Background

#: Little enough memory that most shuffles reach the disks.
WORKER_FLAGS = ("--memory", "64MiB", "--flush-after", "1s")
#: A heap that is resident from the start, and the JVM's account of its own memory, leave native memory measurable.
EXECUTOR_OPTIONS = "-Xms1g -XX:+AlwaysPreTouch -XX:NativeMemoryTracking=summary"
#: Longer than a worker may be silent.
OUTAGE_S = 8
LONGEST_JOB_S = 300
#: By then an idle worker has given its free memory back.
WORKER_IDLE_S = 8

#: How far a figure may end above where it began. Allocators keep some freed memory, and clients some idle connections.
SLACK = {"MiB": 16, "native MiB": 48, "descriptors": 24, "bytes on disk": 0}

LOG_COUNTS = {
    "slots reallocated": "reallocated",
    "reads that changed copy": "read on from a sound copy",
    "fetch failures": r"FetchFailed\(",
}


@dataclass(frozen=True)
class Job:
    name: str
    want: str
    shuffled: Callable[[], DataFrame]


def jobs(spark: SparkSession) -> list[Job]:
    """Each gives back the rows of its source, whose digest takes no shuffle."""
    hashes, clicks, rows = noise(spark, 600_000, 12), events(spark, 1_000_000, 8), keyed(spark, 300_000, 6)
    pairs = rows.select("v", "id")

    def objects() -> DataFrame:
        return from_jvm_pairs(spark, to_jvm_pairs(pairs).partitionBy(jvm_spark(spark).HashPartitioner(5)))

    return [
        Job("repartition", digest(hashes), lambda: hashes.repartition(16, "w0")),
        Job("sort", digest(clicks), lambda: clicks.orderBy("user", "at")),
        Job("join", digest(rows), lambda: rows.select("id", "k").hint("merge").join(rows.select("id", "v"), "id")),
        Job("objects", digest(pairs), objects),
    ]


class Faults:
    """Each fault undoes itself before it returns."""

    def __init__(self, cluster: Cluster, dice: random.Random) -> None:
        self._cluster, self._dice = cluster, dice
        self.counts: Counter[str] = Counter()
        self._weighted: dict[str, tuple[int, Callable[[], object]]] = {
            "kill": (4, lambda: self._restart(signal.SIGKILL)),
            "graceful restart": (3, lambda: self._restart(signal.SIGTERM)),
            "corrupt files": (3, lambda: self._restart(signal.SIGTERM, self._corrupt)),
            "lost directory": (2, lambda: self._mortal().replace(*WORKER_FLAGS)),
            "three lost directories": (1, self._lose_three),
            "freeze": (2, self._freeze),
            "cut-off": (2, self._cut_off),
            "lost replies": (3, self._lose_replies),
        }

    def strike(self) -> None:
        time.sleep(self._dice.uniform(1, 4))
        (name,) = self._dice.choices(list(self._weighted), [weight for weight, _ in self._weighted.values()])
        self._weighted[name][1]()
        self.counts[name] += 1

    def _mortal(self) -> Node:
        return self._dice.choice(self._cluster.nodes[1:])

    def _restart(self, how: signal.Signals, meanwhile: Callable[[Node], None] = lambda _: None) -> None:
        node = self._mortal()
        node.stop(how)
        meanwhile(node)
        time.sleep(self._dice.uniform(0, 2))
        node.start(*WORKER_FLAGS)

    def _corrupt(self, node: Node) -> None:
        where = self._dice.random()
        for path in node.data_files():
            if size := path.stat().st_size:
                nodes.flip_byte(path, int(where * size))

    def _lose_three(self) -> None:
        for node in self._cluster.nodes[1:]:
            node.replace(*WORKER_FLAGS)

    def _freeze(self) -> None:
        node = self._dice.choice(self._cluster.nodes)
        node.freeze()
        time.sleep(self._dice.uniform(1, OUTAGE_S))
        node.thaw()

    def _cut_off(self) -> None:
        node = self._dice.choice(self._cluster.nodes)
        node.cut_off = True
        time.sleep(self._dice.uniform(1, OUTAGE_S))
        node.cut_off = False

    def _lose_replies(self) -> None:
        request = self._dice.choice([Request.PUSH, Request.FETCH])
        self._cluster.trap(lambda frame: frame.answers(request), nodes.break_connection, self._dice.randint(1, 10))


def native_mib(executor: psutil.Process) -> float:
    """The private memory of a JVM that the JVM did not ask for itself. Only its changes mean much."""

    def jcmd(command: str) -> str:
        return subprocess.run(["jcmd", str(executor.pid), command], capture_output=True, text=True, check=True).stdout

    jcmd("System.trim_native_heap")
    (own_kib,) = re.findall(r"Total: reserved=\d+KB, committed=(\d+)KB", jcmd("VM.native_memory"))
    memory = executor.memory_info()
    return (memory.rss - memory.shared - int(own_kib) * 1024) / MIB


def measure(driver: Driver, spark: SparkSession, cluster: Cluster) -> dict[tuple[str, str], float]:
    """What each process holds once no shuffle is left, by its name and a unit."""
    try:
        await_empty_disks(spark, cluster)
    except TimeoutError as error:
        print(error)
    time.sleep(WORKER_IDLE_S)
    figures: dict[tuple[str, str], float] = {}
    for index, node in enumerate(cluster.nodes):
        figures[f"worker {index}", "MiB"] = node.server.resident_mib()
        figures[f"worker {index}", "descriptors"] = psutil.Process(node.server.process.pid).num_fds()
        figures[f"worker {index}", "bytes on disk"] = sum(path.stat().st_size for path in node.data_files())
    for executor in driver.executors():
        figures[f"executor {executor.pid}", "native MiB"] = native_mib(executor)
        figures[f"executor {executor.pid}", "descriptors"] = executor.num_fds()
    return figures


def run(spark: SparkSession, job: Job) -> str:
    """How it ended: right, wrong or failed."""
    running = Background(spark, lambda: digest(job.shuffled()))
    try:
        got = running.result(LONGEST_JOB_S)
    except Exception as error:
        running.cancel()
        print(f"{job.name} failed: {type(error).__name__}: {str(error)[:2000]}", flush=True)
        return "failed"
    if got != job.want:
        print(f"{job.name} gave {got} in place of {job.want}", flush=True)
    return "right" if got == job.want else "wrong"


def soak(driver: Driver, cluster: Cluster, minutes: float, seed: int) -> bool:
    spark = driver.session(
        "local-cluster[2,2,1024]",
        {
            **cluster.conf,
            "spark.executor.extraJavaOptions": EXECUTOR_OPTIONS,
            # Freed memory must not pass for a leak. Faro's allocator would keep it for reuse or inside huge pages,
            # and the JVM's gives it back in full only from its first arena.
            "spark.executorEnv.MIMALLOC_PURGE_DELAY": "0",
            "spark.executorEnv.MIMALLOC_ALLOW_THP": "0",
            "spark.executorEnv.MALLOC_ARENA_MAX": "1",
            "spark.sql.shuffle.partitions": "16",
            "spark.cleaner.periodicGC.interval": "30s",
        },
    )
    choices, dice, faults = jobs(spark), random.Random(seed), Faults(cluster, random.Random(f"faults {seed}"))
    outcomes = Counter(run(spark, job) for job in choices * 2)
    before, deadline = measure(driver, spark, cluster), time.monotonic() + 60 * minutes

    def keep_striking() -> None:
        while time.monotonic() < deadline:
            faults.strike()

    striking = Background(spark, keep_striking)
    while not striking.done():
        outcomes[run(spark, dice.choice(choices))] += 1
    striking.result()
    cluster.disarm()
    after, log = measure(driver, spark, cluster), driver.log()

    print(f"Jobs: {outcomes['right']} right, {outcomes['wrong']} wrong, {outcomes['failed']} failed")
    print("Faults:", ", ".join(f"{count} {name}" for name, count in faults.counts.most_common()))
    print("Recoveries:", ", ".join(f"{len(re.findall(line, log))} {name}" for name, line in LOG_COUNTS.items()))
    return report_leaks(before, after) and set(outcomes) == {"right"}


def report_leaks(before: dict[tuple[str, str], float], after: dict[tuple[str, str], float]) -> bool:
    """Prints both sets of figures, and returns whether all are back. An executor that died has none to show."""
    print(f"{'':34}{'before':>8}{'after':>8}{'slack':>8}")
    sound = True
    for (name, unit), began in before.items():
        ended = after.get((name, unit), float("nan"))
        back = ended <= began + SLACK[unit]
        print(f"{name:18}{unit:16}{began:8.0f}{ended:8.0f}{SLACK[unit]:8}{'' if back else '  NOT BACK'}")
        sound &= back
    return sound


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--minutes", type=float, required=True, help="how long faults keep coming")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a random one")
    arguments = parser.parse_args()
    print(f"Soaking for {arguments.minutes:g} min with seed {arguments.seed}", flush=True)
    with nodes.cluster(workers=4) as cluster, launch(DIST / FARO_JAR) as driver:
        cluster.replace(*WORKER_FLAGS)
        passed = soak(driver, cluster, arguments.minutes, arguments.seed)
    print("Passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
