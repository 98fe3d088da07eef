"""Processes die and data is damaged while a job runs. Only what is lost is computed again, and only once."""

import itertools
import math
import signal

import pytest

from harness.nodes import FLUSH_AT_ONCE, break_connection, flip_byte
from harness.proxy import Request
from harness.waiting import until

RESTARTS = {
    "restart-strategy.type": "fixed-delay",
    "restart-strategy.fixed-delay.attempts": 8,
    "restart-strategy.fixed-delay.delay": "100ms",
}
FALLBACK = {"faro.fallback": True, "taskmanager.network.sort-shuffle.min-buffers": 32}
ONCE, TWICE = [1] * 4, [2] * 4


@pytest.fixture
def hold(client, gate, right_rows):
    """Starts the job `sourced`, and returns when its producers have finished and its consumers have yet to read."""

    def start(cluster, edge="rebalance"):
        job = client.submit(cluster, "sourced", RESTARTS, rows=40_000, hold=gate.folder, edge=edge)
        until(lambda: gate.arrivals() >= 4 or job.has_ended(), "the consumers to start")
        assert not job.has_ended(), job.failures()
        return job

    return start


def test_a_killed_worker_fails_no_task(faro, workers, hold, gate, right_rows):
    job = hold(faro)
    trap = workers.trap(lambda frame: frame.asks(Request.FETCH), lambda node, _: node.stop() or [])
    gate.open()

    assert job.digest() == right_rows
    assert not trap.victim().up
    assert (job.attempts("produce"), job.attempts("consume"), job.failures()) == (ONCE, ONCE, [])


@pytest.mark.slow
def test_a_worker_that_is_killed_while_producers_push_fails_no_task(client, faro, workers, right_rows):
    trap = workers.trap(lambda frame: frame.pushes_from_map(2), lambda node, _: node.stop() or [])
    job = client.submit(faro, "staged", rows=40_000)

    assert job.digest() == right_rows
    assert not trap.victim().up


def test_losing_both_copies_reruns_the_producers_once(faro, workers, hold, gate, right_rows):
    job = hold(faro)
    workers.replace()
    workers.await_master()
    gate.open()

    assert job.digest() == right_rows
    (failure,) = job.failures()
    assert "PartitionLostException: No copy is left of" in failure
    assert f"Job {job.id} has lost the output of 4 task(s)" in faro.log()
    assert (job.attempts("produce"), job.attempts("consume")) == (TWICE, TWICE)


@pytest.mark.slow
def test_losing_a_pointwise_edge_reruns_each_producer_once(faro, workers, hold, gate, right_rows):
    job = hold(faro, edge="forward")
    workers.replace()
    workers.await_master()
    gate.open()

    assert job.digest() == right_rows
    assert (job.attempts("produce"), job.attempts("consume")) == (TWICE, TWICE)
    assert 1 <= len(job.failures()) <= 4


@pytest.mark.slow
def test_damage_to_both_copies_reruns_the_producer_and_not_just_its_consumer(faro, workers, hold, gate, right_rows):
    job = hold(faro)
    workers.stop(signal.SIGTERM)
    assert all(node.data_files() for node in workers.nodes)
    for path in workers.data_files():
        flip_byte(path, path.stat().st_size // 2)
    workers.start()
    workers.await_master()
    gate.open()

    assert job.digest() == right_rows
    assert job.failures()
    assert all("PartitionLostException" in failure for failure in job.failures())
    assert max(job.attempts("produce")) == 2


@pytest.mark.slow
def test_resets_during_reads_of_many_inputs_with_one_slot_and_two_network_buffers(client, own, start_flink, workers):
    sparing = {
        "taskmanager.numberOfTaskSlots": 1,
        "taskmanager.memory.network.min": "64kb",
        "taskmanager.memory.network.max": "64kb",
    }
    arguments = {"settings": {"parallelism.default": 1}, "rows": 3_000, "edges": 12}
    want = client.submit(own, "fan", **arguments).digest()
    cluster = start_flink(sparing)
    replies = itertools.count()
    trap = workers.trap(
        lambda frame: frame.answers(Request.FETCH) and next(replies) % 4 == 0, break_connection, math.inf
    )

    assert client.submit(cluster, "fan", **arguments).digest() == want
    assert len(trap.victims) >= 12


def test_workers_free_a_jobs_data_when_it_is_cancelled_or_finishes(faro, workers, hold, gate, right_rows):
    workers.replace(*FLUSH_AT_ONCE)
    workers.await_master()
    for end in ("CANCELED", "FINISHED"):
        job = hold(faro)
        workers.await_data_on_disk()
        if end == "CANCELED":
            job.cancel()
        else:
            gate.open()
        assert job.wait() == end
        until(lambda: not workers.data_files(), "the workers to delete the job's files")


@pytest.mark.slow
def test_a_job_that_waits_for_dead_workers_can_be_cancelled(faro, workers, hold, gate):
    job = hold(faro)
    trap = workers.trap(lambda frame: frame.asks(Request.FETCH), lambda *_: [], math.inf)
    gate.open()
    until(lambda: trap.victims, "a fetch to go unanswered")
    job.cancel()
    assert job.wait(within_s=10) == "CANCELED"


def test_a_killed_task_manager_recomputes_no_finished_producer(faro, hold, gate, right_rows):
    job = hold(faro)
    name = job.tasks("produce")[0]["taskmanager-id"]
    faro.task_managers[int(name.removeprefix("taskmanager"))].kill()
    until(job.failures, "the TaskManager to be missed")
    gate.open()

    assert job.digest() == right_rows
    assert job.attempts("produce") == ONCE
    assert sorted(job.attempts("consume")) == [1, 1, 2, 2]


@pytest.mark.slow
def test_results_go_to_flinks_own_shuffle_when_no_worker_is_usable(
    version, client, own, start_flink, workers, right_rows
):
    workers.stop()
    # With one slot each, a consumer has producers on the other TaskManager.
    cluster = start_flink(FALLBACK | {"taskmanager.numberOfTaskSlots": 1}, task_managers=2)

    assert client.submit(cluster, "staged", rows=40_000).digest() == right_rows
    assert "goes to Flink's own shuffle" in cluster.log()
    if version == "1.20":
        arguments = {"settings": {"parallelism.default": 2}, "rows": 10_000, "mode": "PIPELINED"}
        assert (
            client.submit(cluster, "dataset", **arguments).digest()
            == client.submit(own, "dataset", **arguments).digest()
        )

    workers.start()
    until(lambda: cluster.log().count("answers again") == 3, "this cluster's master to reach the workers")
    job = client.submit(cluster, "staged", rows=40_000)
    assert job.digest() == right_rows
    assert f"of job {job.id} is Faro's shuffle" in cluster.log()


@pytest.mark.slow
def test_results_fall_back_before_flink_stops_waiting_for_workers_that_are_silent(
    client, start_flink, workers, right_rows
):
    silence = workers.trap(lambda frame: True, lambda *_: [], math.inf)
    job = client.submit(start_flink(FALLBACK | {"pekko.ask.timeout": "2s"}), "sourced", rows=40_000)

    assert job.digest() == right_rows
    assert silence.victims
    assert "goes to Flink's own shuffle" in job.cluster.log()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("silent", "cause"), [(False, "Connection refused"), (True, "pekko.ask.timeout")], ids=["dead", "silent"]
)
def test_with_no_worker_and_no_fallback_tasks_fail_until_one_returns(
    client, start_flink, workers, right_rows, silent, cause
):
    if silent:
        workers.trap(lambda frame: True, lambda *_: [], math.inf)
    else:
        workers.stop()
    patient = {"restart-strategy.type": "exponential-delay"}
    job = client.submit(start_flink({"pekko.ask.timeout": "2s"}), "sourced", patient, rows=40_000)

    failure = until(job.failures, "the first task to fail")[-1]
    assert cause in failure
    assert "faro.fallback is false" in failure
    assert "FaroResultPartition.setup" in failure, "it failed in the JobManager, off the job's main thread"
    workers.disarm()
    workers.replace()
    assert job.digest() == right_rows


@pytest.mark.slow
def test_workers_free_the_data_of_a_killed_job_manager_when_its_lease_lapses(start_flink, workers, hold):
    workers.replace(*FLUSH_AT_ONCE, "--lease", "10s")
    cluster = start_flink({"taskmanager.numberOfTaskSlots": 4})
    hold(cluster)
    until(workers.data_files, "the workers to write the result")
    cluster.job_manager.kill()

    until(lambda: not workers.data_files(), "the workers to delete it")
    workers.replace()
