"""One worker fails under a running job. No task fails, no map runs again, and the log says what was done."""

import re
import signal
import time

import pytest

from harness.proxy import Request
from harness.rows import StagedJob, digest, noise
from harness.servers import MIB
from harness.spark import collect_garbage
from harness.waiting import until

MAPS, REDUCERS, TASK_SLOTS = 24, 24, 4
DEAD_S, SILENT_S = 1, 10
SMALL_DISK = ("--memory", "32MiB", "--dir-cap", "8MiB")


def cut_off(node, _frame):
    node.cut_off = True
    return []


FAULTS = {
    "killed": (lambda node, _: node.stop(), DEAD_S),
    "killed-and-restarted": (lambda node, _: node.restart(signal.SIGKILL), DEAD_S),
    "frozen": (lambda node, _: node.freeze(), SILENT_S),
    "cut-off": (cut_off, SILENT_S),
}


def later_map_pushes(frame):
    """A map of the second wave, so that the first has stored its rows and most are still to come."""
    return frame.pushes_from_map(TASK_SLOTS)


def assert_recovered_in_time(lines, trap, limit_s):
    assert lines[0].seconds_after(trap.sprung_at) < limit_s
    # Six waves of tasks that each waited out a silence would take 36 s.
    assert time.time() - trap.sprung_at < 2 * SILENT_S


@pytest.mark.parametrize("fault", [*FAULTS, "stopped"])
def test_pushes_go_to_other_workers_when_one_is(spark, cluster, seen, fault):
    harm, limit_s = FAULTS.get(fault) or (lambda node, _: node.stop(signal.SIGTERM), DEAD_S)
    source = noise(spark, 30_000, MAPS)
    want, trap = digest(source), cluster.trap(later_map_pushes, harm)
    job = StagedJob(source.repartition(REDUCERS, "w0"))

    lines = seen.await_lines("reallocated")
    assert_recovered_in_time(lines, trap, limit_s)
    assert job.digest() == want
    seen.assert_nothing_redone(MAPS)
    # Each worker is in two of the three slots, and each of those moves once however many tasks saw the fault.
    said = rf"shuffle \d+, slot (\d): worker {trap.victim().address} failed \(.+\); reallocated: epoch 1 goes to"
    slots = [re.match(said, line.text)[1] for line in seen.lines("reallocated")]
    assert len(slots) == len(set(slots)) == 2


@pytest.mark.parametrize("fault", FAULTS)
def test_reader_goes_on_at_the_other_copy_when_its_worker_is(spark, cluster, seen, fault):
    harm, limit_s = FAULTS[fault]
    source = noise(spark, 300_000, 4)
    want, job = digest(source), StagedJob(source.repartition(REDUCERS, "w0"))
    trap = cluster.trap(lambda frame: frame.continues_a_fetch(), harm)

    assert job.digest() == want
    lines = seen.await_lines("read on from a sound copy")
    assert_recovered_in_time(lines, trap, limit_s)
    seen.assert_nothing_redone(4)
    assert all(trap.victim().address in line.text for line in lines)
    # Only the tasks that were reading from it meet a worker that is down. Any may meet one that came back empty.
    assert len(lines) <= (REDUCERS // 3 if fault == "killed-and-restarted" else TASK_SLOTS)


def test_reader_outlives_a_graceful_restart_of_both_copies_in_mid_read(spark, cluster, seen):
    source = noise(spark, 60_000, 4)
    want, job = digest(source), StagedJob(source.repartition(2, "w0"))
    trap = cluster.trap(lambda frame: frame.continues_a_fetch(), lambda *_: cluster.flush())

    assert job.digest() == want
    assert trap.victim().data_files()
    seen.assert_nothing_redone(4)


def test_each_copy_is_complete_on_its_own(spark, cluster, seen):
    source = noise(spark, 30_000, 4)
    want, jobs = digest(source), [StagedJob(source.repartition(6, "w0")) for _ in cluster.nodes]
    for node, job in zip(cluster.nodes, jobs, strict=True):
        node.stop(signal.SIGTERM)
        assert job.digest() == want
        node.start()
    seen.assert_nothing_redone(4 * len(jobs))


def test_rows_survive_a_worker_killed_at_the_last_push(spark, cluster, seen):
    source = noise(spark, 3000, 1)
    want = digest(source)
    trap = cluster.trap(lambda frame: frame.answers(Request.PUSH), lambda node, _: node.stop())
    assert digest(source.repartition(2, "w0")) == want
    assert seen.lines(f"worker {trap.victim().address} failed")
    seen.assert_nothing_redone(1)


def test_full_worker_takes_no_pushes_but_serves_and_deletes(spark, cluster, seen):
    full, other, third = cluster.nodes
    full.restart(signal.SIGKILL, *SMALL_DISK)
    # Placement would avoid a worker with far less room than the others, so they get little more. Their memory takes the
    # whole job.
    for node in (other, third):
        node.restart(signal.SIGKILL, "--dir-cap", "12MiB", "--flush-after", "5m")
    cluster.await_master()
    early, flood = noise(spark, 10_000, 2), noise(spark, 600_000, MAPS)
    job = StagedJob(early.repartition(3, "w0"))

    assert digest(flood.repartition(REDUCERS, "w0")) == digest(flood)
    lines = seen.lines("reallocated")
    assert len(lines) == 2
    assert all(re.search(rf"worker {full.address} failed \(.*(full|room)", line.text) for line in lines)
    assert 0 < full.server.stored_bytes() <= 8 * MIB

    # One slot of the early shuffle now has no copy but the full worker's.
    other.stop()
    assert job.digest() == digest(early)
    seen.assert_nothing_redone(2 + MAPS)
    until(lambda: collect_garbage(spark) or full.server.stored_bytes() < MIB, "the full worker to delete")


@pytest.mark.slow
def test_frozen_worker_is_used_again_once_it_thaws(spark, cluster, seen):
    source = noise(spark, 3000, MAPS)
    want, trap = digest(source), cluster.trap(later_map_pushes, FAULTS["frozen"][0])
    assert digest(source.repartition(3, "w0")) == want
    node = trap.victim()
    node.thaw()
    pushes = node.requests[Request.PUSH]

    def is_used():
        assert digest(source.repartition(3, "w0")) == want
        return node.requests[Request.PUSH] > pushes

    until(is_used, "a push to the thawed worker")
    assert seen.total("numFailedTasks") == 0
