"""With too few workers a shuffle goes on with fewer copies. With none it falls back, or fails after a bounded wait."""

import signal
import time

import pytest

from harness.evidence import Evidence
from harness.proxy import Request
from harness.rows import StagedJob, digest, noise

SHORT_WAIT = {"spark.faro.worker.wait": "1s"}
DEFAULT_WAIT_S = 30


def test_shuffles_go_on_with_one_copy_and_say_so(spark, cluster, seen):
    def kill_two(*_):
        for node in dead:
            node.stop()

    *dead, survivor = cluster.nodes
    source = noise(spark, 5000, 8)
    cluster.trap(lambda frame: frame.asks(Request.PUSH), kill_two)

    assert digest(source.repartition(3, "w0")) == digest(source)
    assert seen.lines(f"reallocated: epoch \\d goes to {survivor.address}, with only 1 of 2 copies")
    assert digest(source.repartition(3, "w1")) == digest(source)
    (line,) = seen.lines("starts with only 1 of 2 copies")
    assert all(node.address in line.text for node in dead)
    seen.assert_nothing_redone(2 * 8)


def assert_names_shuffle_worker_and_cause(failure, cluster):
    failure.match(r"shuffle \d+: ")
    failure.match("|".join(f"worker {node.address}: cannot connect: Connection refused" for node in cluster.nodes))


@pytest.mark.parametrize("fallback", ["true", "false"])
def test_running_shuffle_with_no_worker_fails_after_the_wait(driver, cluster, start_session, fallback):
    # A writer that is sent to a worker just before the master misses it gives up by itself within a shorter wait.
    spark = start_session({"spark.faro.worker.wait": "3s", "spark.faro.fallback": fallback})
    earlier = set(driver.shuffle_files())
    trap = cluster.trap(lambda frame: frame.asks(Request.PUSH), lambda *_: cluster.stop())
    with pytest.raises(Exception, match="no worker is usable") as failure:
        digest(noise(spark, 5000, 2).repartition(3, "w0"))
    assert 2.5 < time.time() - trap.sprung_at < 15
    assert_names_shuffle_worker_and_cause(failure, cluster)
    assert set(driver.shuffle_files()) <= earlier
    driver.stop_session()


def test_new_shuffle_with_no_worker_fails_without_fallback(driver, cluster, start_session):
    cluster.stop()
    spark = start_session({**SHORT_WAIT, "spark.faro.fallback": "false"})
    with pytest.raises(Exception, match=r"no worker is usable .* spark\.faro\.fallback is false") as failure:
        digest(noise(spark, 5000, 2).repartition(3, "w0"))
    assert_names_shuffle_worker_and_cause(failure, cluster)
    driver.stop_session()


@pytest.mark.every_spark
def test_new_shuffle_with_no_worker_falls_back_until_one_returns(driver, cluster, start_session):
    driver.stop_session()
    cluster.stop()
    spark = start_session()
    source, seen, earlier = noise(spark, 5000, 2), Evidence(driver, spark), set(driver.shuffle_files())
    local = StagedJob(source.repartition(3, "w0"))
    (line,) = seen.lines("falls back to local disks: no worker is usable")
    assert all(node.address in line.text for node in cluster.nodes)
    assert seen.lines("stays on local disks .no worker is usable.* through the bypass writer")
    assert not spark.sparkContext._jsc.sc().shuffleDriverComponents().supportsReliableStorage()

    cluster.start()
    cluster.await_master()
    assert digest(source.repartition(3, "w1")) == digest(source)
    assert all(node.requests[Request.PUSH] for node in cluster.nodes)
    assert len(set(driver.shuffle_files()) - earlier) == 2
    assert local.digest() == digest(source)
    driver.stop_session()


@pytest.mark.parametrize(
    ("conf", "wait_s"),
    [pytest.param(SHORT_WAIT, 1, id="short"), pytest.param({}, DEFAULT_WAIT_S, id="default", marks=pytest.mark.slow)],
)
def test_readers_give_up_on_stopped_workers_after_the_wait(driver, cluster, start_session, conf, wait_s):
    driver.stop_session()
    spark = start_session(conf)
    source, seen = noise(spark, 5000, 2), Evidence(driver, spark)
    job = StagedJob(source.repartition(12, "w0"))
    for node in cluster.nodes[:2]:
        node.stop(signal.SIGTERM)
    began = time.monotonic()

    assert job.digest() == digest(source)
    assert wait_s <= time.monotonic() - began < wait_s + 15
    seen.assert_recomputed_once(2)
    driver.stop_session()
