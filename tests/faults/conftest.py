"""Fixtures for faults. Tests share three addresses and, where they can, one session; each gets new workers."""

import threading
import time

import pytest

from harness import nodes
from harness.evidence import Evidence, running_tasks
from harness.gates import Gate
from harness.waiting import until

TWO_EXECUTORS_OF_TWO_SLOTS = "local-cluster[2,2,3072]"
EXECUTORS = {
    "spark.executor.memory": "3g",
    # These jobs end before the optimizing compiler could pay for itself.
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
}
HANG_S = 120


def pytest_collection_modifyitems(items):
    """Runs the tests of the shared session in a row."""
    ours = [item for item in items if item.path.parent.name == "faults"]
    others = [item for item in items if item not in ours]
    items[:] = others + sorted(ours, key=lambda item: "spark" not in item.fixturenames)


@pytest.fixture(scope="session")
def addresses(driver):
    with nodes.cluster() as cluster:
        # These tests hold under the defaults.
        del cluster.conf["spark.faro.fallback"]
        yield cluster
        driver.stop_session()


@pytest.fixture
def cluster(addresses):
    """Three empty, healthy workers."""
    began = time.monotonic()
    yield addresses
    addresses.disarm()
    addresses.replace()
    # Executors probe a worker that they have missed at an eighth of the time since, and the next test needs them to
    # have found it again.
    time.sleep(min((time.monotonic() - began) / 8, 2) + 0.05)


@pytest.fixture
def start_session(driver, cluster):
    """Starts a session on the workers. By default it has no executors, which is far quicker."""
    watchdogs = []

    def start(conf=None, master="local[2]"):
        spark = driver.session(master, {**EXECUTORS, **cluster.conf, **(conf or {})})
        watchdogs.append(threading.Timer(HANG_S, spark.sparkContext.cancelAllJobs))
        watchdogs[-1].start()
        return spark

    yield start
    for watchdog in watchdogs:
        watchdog.cancel()


@pytest.fixture
def spark(driver, start_session, cluster):
    """The shared session: default settings, and four idle task slots on two executors."""
    spark = start_session(master=TWO_EXECUTORS_OF_TWO_SLOTS)
    backend = spark.sparkContext._jsc.sc().schedulerBackend()
    until(lambda: backend.getExecutorIds().size() == 2 and not any(running_tasks(spark)), "two idle executors")
    cluster.await_master()
    yield spark
    spark.sparkContext.cancelAllJobs()
    assert not driver.shuffle_files(), "a shuffle fell back to the executors' disks"


@pytest.fixture
def seen(driver, spark):
    return Evidence(driver, spark)


@pytest.fixture
def new_gate(tmp_path_factory):
    gates = []

    def new():
        gates.append(Gate(tmp_path_factory.mktemp("gate")))
        return gates[-1]

    yield new
    for gate in gates:
        gate.open()


@pytest.fixture
def gate(new_gate):
    return new_gate()
