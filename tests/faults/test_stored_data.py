"""Workers stop, start and find their files changed. What is intact is served, and only what is lost is recomputed."""

import os
import signal
import time

import pytest

from harness.nodes import flip_byte
from harness.proxy import Request
from harness.rows import StagedJob, digest, noise
from harness.waiting import Background

MAPS, TASK_SLOTS = 4, 4

DAMAGE = {
    "block": lambda path: flip_byte(path, path.stat().st_size // 2),
    "header": lambda path: flip_byte(path, 20),
    "truncation": lambda path: os.truncate(path, path.stat().st_size - 1000),
}


@pytest.fixture
def source(spark):
    return noise(spark, 20_000, MAPS)


def stopped_after_maps(cluster, source, partitions):
    job = StagedJob(source.repartition(partitions, "w0"))
    cluster.stop(signal.SIGTERM)
    assert all(node.data_files() for node in cluster.nodes)
    return job


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_one_copy_fails_no_task(cluster, seen, source, damage):
    job, victim = stopped_after_maps(cluster, source, 3), cluster.nodes[0]
    for path in victim.data_files():
        DAMAGE[damage](path)
    cluster.start()

    assert job.digest() == digest(source)
    seen.assert_nothing_redone(MAPS)
    # Each worker is the first choice of one of the three readers.
    (line,) = seen.lines("read on from a sound copy")
    assert f"worker {victim.address}" in line.text


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_both_copies_is_recomputed(cluster, seen, source, damage):
    job = stopped_after_maps(cluster, source, 3)
    for path in cluster.data_files():
        DAMAGE[damage](path)
    cluster.start()
    cluster.await_master()

    assert job.digest() == digest(source)
    seen.assert_recomputed_once(MAPS)
    (reason,) = [stage["failureReason"].splitlines()[0] for stage in seen.all() if stage["status"] == "FAILED"]
    assert "FetchFailedException: shuffle " in reason
    assert "no copy is left" in reason
    assert sum(f"worker {node.address}" in reason for node in cluster.nodes) == 2


def test_worker_serves_the_extents_before_a_torn_tail(cluster, seen, source):
    job, (torn, other, _) = stopped_after_maps(cluster, source, 12), cluster.nodes
    for path in torn.data_files():
        DAMAGE["truncation"](path)
    # The first extents of the slot that these two share are now whole only in the torn file.
    for path in other.data_files():
        flip_byte(path, path.stat().st_size // 8)
    cluster.start()

    assert job.digest() == digest(source)
    assert seen.lines(f"worker {other.address}.*sound copy")
    seen.assert_nothing_redone(MAPS)


def test_killed_worker_serves_what_it_had_flushed_and_ignores_half_a_segment(cluster, seen, source):
    job = stopped_after_maps(cluster, source, 3)
    cluster.start()
    cluster.stop(signal.SIGKILL)
    for path in cluster.data_files():
        whole = path.read_bytes()
        path.write_bytes(whole + whole[: len(whole) // 2])
    cluster.start()

    assert job.digest() == digest(source)
    seen.assert_nothing_redone(MAPS)


def test_readers_wait_while_all_workers_restart(spark, cluster, seen, source):
    reading = Background(spark, stopped_after_maps(cluster, source, 3).digest)
    time.sleep(2)
    assert not reading.done()
    cluster.start()

    assert reading.result() == digest(source)
    assert seen.lines("cannot connect.*sound copy"), "no reader met the stopped workers"
    seen.assert_nothing_redone(MAPS)


def test_worker_serves_its_data_at_another_listed_address(cluster, seen, source):
    job = stopped_after_maps(cluster, source, 3)
    # The second worker stays down, so the slot that it shares with the first has only the copy that moved.
    cluster.spare.start()
    cluster.nodes[2].start()

    assert job.digest() == digest(source)
    assert cluster.spare.requests[Request.FETCH]
    seen.assert_nothing_redone(MAPS)


def test_maps_go_on_through_a_restart_of_all_workers(spark, cluster, seen):
    trap = cluster.trap(lambda frame: frame.pushes_from_map(TASK_SLOTS), lambda *_: cluster.flush())
    many = noise(spark, 20_000, 12)

    assert digest(many.repartition(3, "w0")) == digest(many)
    assert trap.victim().data_files()
    assert seen.lines("reallocated")
    seen.assert_nothing_redone(12)
