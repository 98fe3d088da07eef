"""A cancelled job frees its task slots whatever the workers do, leaves nothing behind, and harms no other job."""

import random
import time

import pytest

from harness.evidence import await_empty_disks, running_tasks
from harness.nodes import FLUSH_AT_ONCE
from harness.proxy import Request
from harness.rows import digest, noise
from harness.waiting import Background, until

SLOTS_FREE_S = 5


def connections(driver, cluster):
    """The executors' open connections to workers."""
    addresses = {node.address for node in cluster.nodes}
    found = (each for executor in driver.executors() for each in executor.net_connections("tcp"))
    return sum(each.status == "ESTABLISHED" and f"127.0.0.1:{each.raddr.port}" in addresses for each in found)


@pytest.mark.parametrize("interrupt", [False, True], ids=["flagged", "interrupted"])
@pytest.mark.parametrize("during", [Request.PUSH, Request.FETCH], ids=["push", "fetch"])
def test_cancelling_frees_the_slots_though_all_workers_are_frozen(driver, spark, cluster, seen, during, interrupt):
    def freeze_all(*_):
        for node in cluster.nodes:
            node.freeze()

    trap = cluster.trap(lambda frame: frame.asks(during), freeze_all)
    job = Background(spark, lambda: digest(noise(spark, 200_000, 4).repartition(4, "w0")), interrupt)
    until(lambda: trap.victims and sum(running_tasks(spark)) == 4, "four tasks to meet frozen workers")
    time.sleep(0.7)
    assert sum(running_tasks(spark)) == 4
    waiting = connections(driver, cluster)

    job.cancel()
    until(lambda: not any(running_tasks(spark)), "the slots to be free", SLOTS_FREE_S)
    with pytest.raises(Exception, match="cancel"):
        job.result()
    until(lambda: connections(driver, cluster) <= waiting - 4, "the tasks' connections to close", SLOTS_FREE_S)
    assert "memory leak" not in seen.log()
    assert "FetchFailed" not in seen.log()


def test_random_cancellations_harm_no_job_beside_them(spark, cluster, seen):
    cluster.flush(*FLUSH_AT_ONCE)
    source, dice = noise(spark, 20_000, 2), random.Random(1)
    want, cancelled, checked = digest(source), 0, []

    def check_until_enough():
        while cancelled < 30:
            checked.append(digest(source.repartition(3, "w1")))

    def doomed():
        return digest(noise(spark, 200_000, 2).repartition(5, "w0"))

    checker = Background(spark, check_until_enough)
    while cancelled < 30:
        victim = Background(spark, doomed, interrupt=True)
        time.sleep(dice.uniform(0.05, 0.6))
        while not victim.done():
            victim.cancel()
            time.sleep(0.02)
        try:
            victim.result()
        except Exception as error:
            cancelled += "cancel" in str(error)
    checker.result()

    assert set(checked) == {want}
    assert seen.total("numKilledTasks") >= 15
    assert "memory leak" not in seen.log()
    assert "FetchFailed" not in seen.log()
    assert seen.lines("reallocated|sound copy") == []
    del victim
    await_empty_disks(spark, cluster)
