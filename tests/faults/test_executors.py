"""Executors die, idle or race each other. Finished maps stay finished, and readers see one attempt of each."""

import math
import os
import time

import pytest
from pyspark import TaskContext

from harness.evidence import Evidence
from harness.proxy import Request
from harness.rows import StagedJob, digest, noise
from harness.servers import LOOPBACK, Host
from harness.spark import jvm_spark
from harness.waiting import Background, until

TASK_SLOTS, MAPS, IDS = 4, 8, 8000


def executors_that_finished_maps(seen):
    return {task["executorId"] for task in seen.tasks() if task["status"] == "SUCCESS"}


@pytest.mark.every_spark
def test_executor_killed_during_the_maps_takes_no_finished_map_with_it(driver, spark, cluster, seen, gate):
    def stall_second_wave(index, ids):
        stalls = index >= TASK_SLOTS and gate.first_time(index)
        # More than a writer buffers, so that the doomed attempts leave blocks on the workers.
        yield from ((i, os.urandom(10_000 if stalls else 1)) for i in ids)
        if stalls:
            gate.wait()

    rows = spark.sparkContext.range(IDS, numSlices=MAPS).mapPartitionsWithIndex(stall_second_wave)
    shuffled = rows.toDF("id long, pad binary").repartition(3, "id")
    partial = cluster.trap(lambda frame: frame.pushes_from_map(TASK_SLOTS), lambda *_: None)
    job = Background(spark, lambda: sorted(shuffled.rdd.map(lambda row: row.id).collect()))
    job.await_arrivals(gate, TASK_SLOTS)
    until(lambda: partial.victims, "an unfinished map to push")
    until(lambda: len(executors_that_finished_maps(seen)) == 2, "both executors to finish a map")
    driver.executors()[0].kill()
    gate.open()

    assert job.result() == list(range(IDS))
    assert "ExecutorLostFailure" in seen.log()
    assert "Resubmitted" not in seen.log()
    assert (seen.maps_run(), seen.stage_retries()) == (MAPS, 0)


def test_executors_killed_after_the_maps_cause_no_rerun(driver, spark, seen, gate):
    def hold(pairs):
        gate.wait()
        return pairs

    shuffled = spark.sparkContext.range(IDS, numSlices=MAPS).keyBy(int).partitionBy(TASK_SLOTS).values()
    job = Background(spark, lambda: sorted(shuffled.mapPartitions(hold).collect()))
    job.await_arrivals(gate, TASK_SLOTS)
    for executor in driver.executors():
        executor.kill()
    gate.open()

    assert job.result() == sorted(shuffled.collect()) == list(range(IDS))
    assert "ExecutorLostFailure" in seen.log()
    assert (seen.maps_run(), seen.stage_retries()) == (MAPS, 0)


@pytest.fixture
def shuffle_service(driver):
    """Spark's external shuffle service, in the driver's JVM so that it can listen on loopback alone."""
    spark = driver.session("local[1]", {})
    network = jvm_spark(spark).network
    conf = network.util.TransportConf("shuffle", network.util.MapConfigProvider.EMPTY)
    handler = network.shuffle.ExternalBlockHandler(conf, None)
    context = network.TransportContext(conf, handler)
    server = context.createServer(LOOPBACK.address, 0, spark._jvm.java.util.ArrayList())
    yield server.getPort(), handler.getAllMetrics().getMetrics().get("registeredExecutorsSize")
    driver.stop_session()
    server.close()


@pytest.mark.every_spark
@pytest.mark.parametrize("service", ["off", pytest.param("on", marks=pytest.mark.slow)])
def test_idle_executors_are_released_with_the_shuffle_service(driver, start_session, request, service):
    conf = {"spark.dynamicAllocation.enabled": "true", "spark.dynamicAllocation.executorIdleTimeout": "1s"}
    if service == "on":
        port, registered = request.getfixturevalue("shuffle_service")
        conf |= {"spark.shuffle.service.enabled": "true", "spark.shuffle.service.port": str(port)}
    spark = start_session(conf, master="local-cluster[1,2,3072]")
    source, seen = noise(spark, 5000, 4), Evidence(driver, spark)
    job = StagedJob(source.repartition(3, "w0"))
    if service == "on":
        assert registered.getValue() > 0

    until(lambda: not driver.executors(), "the executor that ran the maps to be released")
    assert job.digest() == digest(source)
    seen.assert_nothing_redone(4)


@pytest.mark.slow
def test_first_attempt_wins_late_though_its_speculative_twin_has_pushed(driver, cluster, start_session, new_gate):
    first, twin, reader = (new_gate() for _ in range(3))

    def stamp(index, ids):
        attempt = TaskContext.get().attemptNumber()
        yield from ((i, attempt, os.urandom(1 if index else 3000)) for i in ids)
        if index == 0:
            (twin if attempt else first).wait()

    def is_push_of_first_map(frame):
        return frame.asks(Request.PUSH) and not frame.pushes_from_map(1)

    def slow_first_reader(index, rows):
        if index == 0 and TaskContext.get().attemptNumber() == 0:
            reader.wait()
        return [(row.id, row.attempt) for row in rows]

    conf = {
        "spark.speculation": "true",
        "spark.speculation.quantile": "0.5",
        "spark.speculation.multiplier": "1",
        "spark.speculation.efficiency.enabled": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
    }
    # Spark starts a speculative attempt only on another host.
    with driver.standalone([Host("127.0.0.2"), Host("127.0.0.3")]) as master:
        spark = start_session(conf, master)
        seen, pushers = Evidence(driver, spark), set()
        cluster.trap(is_push_of_first_map, lambda _, frame: pushers.add(frame.fields.get(4)), times=math.inf)
        stamped = spark.sparkContext.range(IDS, numSlices=2).mapPartitionsWithIndex(stamp)
        shuffled = stamped.toDF("id long, attempt int, pad binary").repartition(2, "id")
        job = Background(spark, lambda: sorted(shuffled.rdd.mapPartitionsWithIndex(slow_first_reader).collect()))
        job.await_arrivals(twin, 1)
        until(lambda: len(pushers) == 2, "both attempts of the first map to push")
        first.open()

        assert job.result() == [(i, 0) for i in range(IDS)]
        assert reader.arrivals() == 1, "no reader was overtaken by its twin"
        time.sleep(1)
        seen.assert_nothing_redone(2)
