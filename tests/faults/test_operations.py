"""What docs/operations.md has an operator do while jobs run."""

import json
import re
import signal
import subprocess
import threading

import pytest

from harness.evidence import Evidence
from harness.proxy import Request
from harness.rows import StagedJob, digest, noise
from harness.spark import collect_garbage
from harness.systems import DIST
from harness.waiting import until

MAPS, REDUCERS = 24, 24


def command(nodes, *args):
    return [DIST / "faro", *args, "--cluster", ",".join(node.server.address for node in nodes)]


def faro(nodes, *args):
    done = subprocess.run(command(nodes, *args), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def roll(cluster, moments):
    """Restarts each worker at its moment of the job, one at a time, and checks the cluster before the next."""
    turn = threading.Lock()
    checked = []

    def restart(node):
        with turn:
            node.restart(signal.SIGTERM)
            checked.append(faro(cluster.nodes, "check"))

    pairs = zip(cluster.nodes, moments, strict=True)
    traps = [cluster.trap(moment, lambda *_, node=node: restart(node)) for node, moment in pairs]

    def assert_rolled():
        assert all(trap.victim() for trap in traps)
        assert len(checked) == len(cluster.nodes)

    return assert_rolled


def test_rolling_restarts_under_maps_and_under_reducers_redo_nothing(spark, cluster, seen):
    earlier, source = noise(spark, 10_000, 2), noise(spark, 100_000, MAPS)
    want, waiting = digest(source), StagedJob(earlier.repartition(6, "w0"))

    assert_rolled = roll(cluster, [lambda frame, at=at: frame.pushes_from_map(at) for at in (4, 10, 16)])
    job = StagedJob(source.repartition(REDUCERS, "w0"))
    assert_rolled()
    assert seen.lines("reallocated")

    assert_rolled = roll(cluster, [lambda frame: frame.asks(Request.FETCH)] * 3)
    assert job.digest() == want
    assert_rolled()

    assert waiting.digest() == digest(earlier)
    seen.assert_nothing_redone(2 + MAPS)


def test_drained_worker_serves_what_it_has_and_exits_at_its_release(spark, cluster, seen):
    leaving, *_ = cluster.nodes
    source = noise(spark, 10_000, 4)
    want, job = digest(source), StagedJob(source.repartition(6, "w0"))
    with subprocess.Popen(command(cluster.nodes, "drain", leaving.server.address), stdout=subprocess.PIPE) as drain:
        try:
            assert spark.sparkContext.applicationId in drain.stdout.readline().decode()
            assert digest(source.repartition(6, "w1")) == want
            assert job.digest() == want
            assert drain.poll() is None

            del job
            until(lambda: collect_garbage(spark) or drain.poll() is not None, "the drain to end")
        finally:
            drain.kill()
    assert (drain.returncode, leaving.server.process.wait(30)) == (0, 0)
    seen.assert_nothing_redone(8)


@pytest.mark.every_spark
def test_evicted_job_fails_with_the_reason_and_so_does_its_next(driver, start_session, cluster):
    spark = start_session({"spark.app.name": "runaway"})
    seen, source, context = Evidence(driver, spark), noise(spark, 10_000, 2), spark.sparkContext
    job = StagedJob(source.repartition(4, "w0"))
    (app,) = json.loads(faro(cluster.nodes, "status", "--json"))["applications"]
    assert (app["engine_id"], app["name"], app["user"]) == (context.applicationId, "runaway", context.sparkUser())

    faro(cluster.nodes, "evict", context.applicationId, "--reason", "it filled the disks")
    assert json.loads(faro(cluster.nodes, "status", "--json"))["applications"] == []
    for action in (job.digest, lambda: digest(source.repartition(4, "w1"))):
        with pytest.raises(Exception, match=re.compile("evicted.*it filled the disks")):
            action()
    assert not driver.shuffle_files(), "it fell back to the executors' disks"
    assert seen.maps_run() == 2
