"""ZooKeeper fails, forgets and lies under a running job. No task fails, no map runs again, and workers come back."""

import socket
import time

import pytest

from harness import systems
from harness.evidence import Evidence
from harness.rows import digest, keyed
from harness.servers import LOOPBACK, running
from harness.waiting import Background, until
from harness.zookeeper import PATH, zookeeper

SESSION_S = 2
MAPS = 6


@pytest.fixture
def ensemble():
    with zookeeper(longest_session_s=SESSION_S) as server:
        yield server


@pytest.fixture
def workers(ensemble, tmp_path):
    flags = ["--registry", ensemble.url, "--advertise", LOOPBACK.address]
    servers = [systems.faro_worker(tmp_path / f"worker{index}", flags) for index in range(3)]
    with running(servers):
        ensemble.await_workers(3)
        yield servers


def test_a_job_outlives_an_outage_a_missing_node_a_forged_one_and_a_deleteall(driver, ensemble, workers, new_gate):
    spark = driver.session("local[2]", systems.faro_settings([ensemble.url]))
    source, mapping, reducing = keyed(spark, 6000, MAPS), new_gate(), new_gate()
    want, seen = digest(source), Evidence(driver, spark)

    def held_at(gate, frame):
        def hold(index, rows):
            if index >= 2:
                gate.wait()
            return rows

        return frame.rdd.mapPartitionsWithIndex(hold).toDF(source.schema)

    def job():
        # The second shuffle is placed while ZooKeeper is down.
        first = held_at(mapping, source).repartition(MAPS, "k")
        return digest(held_at(reducing, first.rdd.toDF(source.schema).repartition(MAPS, "v")))

    running_job = Background(spark, job)
    running_job.await_arrivals(mapping, 2)
    until(lambda: len(ensemble.ephemerals(f"{PATH}/apps")) == 2, "the master's and the shuffle's nodes")
    sessions = set(ensemble.ephemerals(PATH).values())
    ensemble.stop()
    time.sleep(2 * SESSION_S)
    seen.await_lines("ZooKeeper")
    mapping.open()
    running_job.await_arrivals(reducing, 2)

    ensemble.start()
    until(lambda: len(set(ensemble.ephemerals(PATH).values()) - sessions) == 4, "four new sessions")
    until(lambda: len(set(ensemble.workers().values()) - sessions) == 3, "the workers to register again")
    with socket.create_server((LOOPBACK.address, 0)) as silent:
        node = min(ensemble.workers())
        forged = f"{node.partition(',')[0]},{LOOPBACK.address}:{silent.getsockname()[1]},,"
        ensemble.shell(f"delete {node}", f"create {forged}")
        silent.settimeout(30)
        with silent.accept()[0]:
            until(lambda: registrations(workers) == 7, "the worker whose node was deleted to register again")
            until(lambda: "Node does not" in ensemble.shell(f"deleteall {PATH}", f"stat {forged}"), "the deleteall")
            until(lambda: registrations(workers) >= 10, "every worker to register once more")
            reducing.open()
            assert running_job.result() == want
    seen.assert_nothing_redone(2 * MAPS)
    assert not seen.lines("reallocated|falls back")
    driver.stop_session()
    assert not ensemble.ephemerals(f"{PATH}/apps")


def registrations(workers):
    return sum(worker.log().count("registered at zk://") for worker in workers)
