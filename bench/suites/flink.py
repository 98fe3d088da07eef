"""Shuffle-heavy batch jobs on Flink 1.20, each at parallelism 4 and 200, as timed by the JobManager.

The cluster is a JobManager and two TaskManagers, each with one slot and 4 GiB, of which 256 MiB are managed. Jobs reuse
objects. Flink's own is its sort shuffle with the default settings, LZ4 among them. Shuffle services have three workers.
Faro keeps two copies, and Celeborn one, which is all that it can for Flink. To warm the JVMs up, a small job runs at
parallelism 200, and each job at a quarter of its size. `--conf` takes settings of Flink.
"""

import contextlib
import hashlib
import statistics
import time
from collections.abc import Iterator

from bench import celeborn
from bench.model import Figure, Options, Result, Suite
from bench.rig import CELEBORN, FARO, FLINK, clocks
from harness import flink, systems
from harness.systems import System

VERSION = "1.20"
PARALLELISMS = (4, 200)
CLUSTER = {
    "taskmanager.memory.process.size": "4g",
    "taskmanager.numberOfTaskSlots": 1,
    # Each task that sorts first clears all of this, which at the default size takes longer than its shuffle.
    "taskmanager.memory.managed.size": "256m",
}
# Otherwise the first jobs pay for touching the heap, which on a virtual machine can take longer than they do.
JVM_FLAGS = ["-XX:+AlwaysPreTouch"]

JOIN = """SELECT count(*), sum(quantity * price), max(day_number + line), max(note) FROM
    (SELECT MOD(f0 * 7919, {orders}) AS id, MOD(f0, 50) AS quantity, MOD(f0 * 31, 100000) AS price, f0 AS line,
        IF(MOD(f0, 3) = 0, 'deliver in person', 'collect at the depot') AS note FROM numbers)
    JOIN (SELECT f0 / 8 AS order_id, MOD(f0, 2557) AS day_number FROM numbers WHERE MOD(f0, 8) = 0) ON id = order_id"""
AGGREGATE = """SELECT count(*), sum(total), max(latest) FROM
    (SELECT sum(MOD(f0, 1000)) AS total, max(f0) AS latest FROM numbers GROUP BY MOD(f0 * 7919, {orders}))"""

#: The job of jvm/flink/src/test, its rows, and its query.
JOBS = {
    "partition tuples": ("tuples", 40_000_000, ""),
    "rebalance text": ("text", 6_000_000, ""),
    "keyed sum": ("reduce", 4_000_000, ""),
    "SQL join": ("sql", 8_000_000, JOIN),
    "SQL aggregate": ("sql", 8_000_000, AGGREGATE),
}


@contextlib.contextmanager
def start_system(name: str, options: Options) -> Iterator[System]:
    if name == FARO:
        with systems.faro(dist=options.dist) as faro:
            settings = flink.faro_settings(worker.address for worker in faro.servers)
            yield System(options.dist / flink.FARO_JAR, {k: str(v) for k, v in settings.items()}, faro.servers)
    elif name == CELEBORN and options.celeborn:
        with celeborn.for_flink(options.celeborn, VERSION) as system:
            yield system
    else:
        yield System()


def measure(system: System, job: flink.Job) -> tuple[str, dict[Figure, float]]:
    """Follows a job that has just been submitted."""
    before = clocks(system.servers)
    while not job.has_ended():
        time.sleep(0.2)
    spent = {figure: now - before[figure] for figure, now in clocks(system.servers).items()}
    digest = hashlib.sha256(repr(sorted(job.digest().items())).encode()).hexdigest()[:16]
    return digest, spent | {Figure.WALL: job.get()["duration"] / 1000}


def run(name: str, options: Options) -> Iterator[Result]:
    with start_system(name, options) as system, flink.submitter(VERSION) as client:
        settings = {**CLUSTER, **system.conf, **dict(pair.split("=", 1) for pair in options.conf)}
        jars = [system.jar] if system.jar else []
        if name == CELEBORN and options.celeborn:
            jars += celeborn.jars_that_flink_lacks(options.celeborn)
        with flink.cluster(VERSION, settings, task_managers=2, jars=jars, jvm_flags=JVM_FLAGS) as cluster:

            def once(job: str, rows: int, query: str, parallelism: int) -> tuple[str, dict[Figure, float]]:
                wide = dict.fromkeys(["parallelism.default", "table.exec.resource.default-parallelism"], parallelism)
                text = query.format(orders=max(1, rows // 8))
                return measure(
                    system, client.submit(cluster, job, {**wide, "pipeline.object-reuse": True}, rows=rows, text=text)
                )

            once("tuples", options.scaled(1_000_000), "", PARALLELISMS[-1])
            for title, (job, rows, query) in JOBS.items():
                wanted = [tasks for tasks in PARALLELISMS if options.wants(title) or options.wants(f"{title}, {tasks}")]
                if wanted:
                    once(job, options.scaled(rows // 4), query, PARALLELISMS[0])
                for tasks in wanted:
                    runs = [once(job, options.scaled(rows), query, tasks) for _ in range(options.runs or 1)]
                    medians = {figure: statistics.median(each[figure] for _, each in runs) for figure in runs[0][1]}
                    yield Result(f"{title}, {tasks}", "|".join(sorted({digest for digest, _ in runs})), medians)


SUITE = Suite(__doc__, run, only_systems=(FLINK, CELEBORN, FARO), runs_spark=False)
