"""Real jobs give exact answers on every supported Spark, in both stores, on separate executors and through faults."""

import contextlib
import re
import shutil
import threading

import pytest

from harness import releases
from harness.releases import RELEASES, to_run
from harness.servers import running

pytestmark = pytest.mark.slow

MAPS, RECORDS, KEYS = 6, 30_000, 1000
SUM = sum((i % KEYS + 1) * i for i in range(RECORDS))
TOTAL = f"{RECORDS} {SUM}"
JOINED = f"{RECORDS} {sum(i * (i % KEYS + 1 if i % 2 else 1) for i in range(RECORDS))} "
HANG_S = 200
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.locality.wait": "0",
    "spark.shuffle.io.maxRetries": "0",
    "spark.sql.shuffle.partitions": "5",
    "spark.sql.adaptive.enabled": "true",
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "40k",
    "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": "40k",
    "spark.sql.adaptive.skewJoin.skewedPartitionFactor": "2",
    "spark.sql.adaptive.nonEmptyPartitionRatioForBroadcastJoin": "0",
}
DYNAMIC = {
    "spark.master": "local-cluster[1,2,1024]",
    "spark.dynamicAllocation.enabled": "true",
    "spark.dynamicAllocation.executorIdleTimeout": "1s",
}


def javas(release):
    """Where a version allows both 8 and 17, each of its Scalas takes one."""
    if release.minor >= (4, 2):
        return [17, 25]
    return [17] if release.minor >= (3, 3) and release.scala_binary == "2.13" else [8]


CELLS = [pytest.param(release, java, id=f"{release}-java{java}") for release in RELEASES for java in javas(release)]
ONE_CELL_OF_EACH_VERSION = list({cell.values[0].minor: cell for cell in reversed(CELLS)}.values())


@contextlib.contextmanager
def application(home, conf, runs):
    """Yields a function that runs a job of Jobs.java and returns its answer."""
    runs.mkdir()
    with home.submit("Jobs", SETTINGS | conf, str(runs)) as process:
        watchdog = threading.Timer(HANG_S, process.kill)
        watchdog.start()

        def run(job):
            print(job, file=process.stdin, flush=True)
            answer = next((line[2:].strip() for line in process.stdout if line.startswith("= ")), None)
            assert answer is not None, f"the driver ended during `{job}`"
            return answer

        try:
            yield run
            process.stdin.close()
            assert process.wait() == 0
        finally:
            watchdog.cancel()


@pytest.mark.parametrize(("release", "java"), CELLS)
def test_jobs(new_home, store, release, java, tmp_path):
    home, runs = new_home(release, java, to_run, "Jobs"), tmp_path / "runs"
    with application(home, store.conf | {"spark.master": "local-cluster[2,1,1024]"}, runs) as run:
        assert run("versions") == f"{release.spark} {'1.8' if java == 8 else java}"
        assert run("executors 2") == "true"
        check_rdds(run)
        assert run("replicate") == str(RECORDS)
        check_sql(run, release)
        check_retried_maps(run, store)
        assert bool(home.shuffle_files()) != bool(store.servers)
        check_lost_executor(run, store, release, runs)
        check_lost_data(run, store, home, runs)
    assert not re.search("^WARNING: .*faro", home.log(), re.MULTILINE), "the JVM warned of Faro"


@pytest.mark.parametrize(("release", "java"), ONE_CELL_OF_EACH_VERSION)
def test_encrypted_jobs_beside_a_shuffle_service(new_home, store, release, java, tmp_path):
    """Executors come and go with the work, and map output outlives them."""
    home, runs = new_home(release, java, to_run, "Jobs"), tmp_path / "runs"
    service = home.shuffle_service()
    conf = {
        **DYNAMIC,
        "spark.io.encryption.enabled": "true",
        "spark.shuffle.service.enabled": "true",
        "spark.shuffle.service.port": str(service.port),
        "spark.shuffle.readHostLocalDisk": "false",
    }
    with running([service]), application(home, store.conf | conf, runs) as run:
        assert run("serialize java 5") == f"{TOTAL} FaroShuffleHandle"
        check_outliving(run, runs)


@pytest.mark.parametrize("store", ["workers"], indirect=True)
@pytest.mark.parametrize("minor", ["3.0", "3.4", "3.5"])
def test_dynamic_allocation_needs_no_shuffle_service(new_home, store, minor, tmp_path):
    home, runs = new_home(releases.release(minor), 8, to_run, "Jobs"), tmp_path / "runs"
    with application(home, store.conf | DYNAMIC, runs) as run:
        check_outliving(run, runs)


def check_outliving(run, runs):
    assert run("keep first") == TOTAL
    assert run("executors 0") == "true"
    assert run("read first") == TOTAL
    assert count(runs, "first") == MAPS


def check_rdds(run):
    for serializer in ("java 5", "kryo 5", "kryo 201"):
        assert run(f"serialize {serializer}") == f"{TOTAL} FaroShuffleHandle"
    assert run("combine") == f"{KEYS} {SUM}"
    assert run("group") == TOTAL
    assert run("sort") == "true"


def check_sql(run, release):
    skewed, broadcast = run("join -1"), run("join 100000")
    assert skewed.startswith(JOINED)
    assert broadcast.startswith(JOINED)
    if release.minor >= (3, 0):
        assert "skew=true" in skewed
        assert re.search("(ShuffleReader|ShuffleRead) local", broadcast)
    else:
        assert "coordinator" in skewed, "reducers read ranges of partitions"


def check_retried_maps(run, store):
    seen = re.findall(r"(\d+):(\d+)=(\d+)", run("retry"))
    assert [(int(index), int(records)) for index, _, records in seen] == [(index, KEYS) for index in range(MAPS)]
    # On its own disks, Spark 2.4 keeps the first files that an executor committed for a map.
    assert not store.servers or {attempt for _, attempt, _ in seen} == {"1"}


def check_lost_executor(run, store, release, runs):
    """An executor dies in the middle of one map stage, after another has finished."""
    assert run("keep finished") == TOTAL
    assert len({path.name.rpartition("-on-")[2] for path in runs.glob("finished-*")}) == 2, "both ran maps"
    assert run("keep running halting") == TOTAL
    assert (runs / "halted").exists()
    assert run("read finished") == TOTAL
    assert (count(runs, "finished") == MAPS) == bool(store.servers)
    assert (count(runs, "running") == MAPS) == (bool(store.servers) and release.minor >= (3, 5))


def check_lost_data(run, store, home, runs):
    before = count(runs, "finished")
    for worker in store.servers:
        worker.stop()
        shutil.rmtree(worker.folder)
        worker.start()
    for path in home.shuffle_files():
        path.write_bytes(path.read_bytes()[:-3])
    assert run("read finished") == TOTAL
    assert count(runs, "finished") >= before + MAPS


def count(runs, shuffle):
    return len(list(runs.glob(f"{shuffle}-*")))
