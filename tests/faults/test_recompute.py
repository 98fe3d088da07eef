"""Every copy is lost. Spark recomputes in one stage retry, or rolls back or aborts where a rerun would differ."""

import functools
import os
import signal
import threading
import time

import pytest
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from harness.driver import spark_version
from harness.proxy import Request, protobuf_fields
from harness.rows import StagedJob, digest, noise
from harness.waiting import Background, until

TASK_SLOTS = 4
IDS = 4000


def lose_everything(cluster):
    cluster.replace()
    cluster.await_master()


@pytest.mark.every_spark
@pytest.mark.parametrize(("parents", "maps"), [(1, 50), (5, 3)], ids=["fifty-maps", "five-parents"])
def test_loss_costs_one_stage_retry(spark, cluster, seen, parents, maps):
    sources = [noise(spark, 5000 + parent, maps) for parent in range(parents)]
    job = StagedJob(functools.reduce(DataFrame.union, [source.repartition(4, "w0") for source in sources]))
    lose_everything(cluster)

    assert job.digest() == digest(functools.reduce(DataFrame.union, sources))
    seen.assert_recomputed_once(parents * maps)


def test_loss_of_a_chain_of_five_shuffles_costs_one_stage_retry(spark, cluster, seen):
    chain = source = noise(spark, 5000, 3)
    for link in range(5):
        chain = chain.repartition(3, f"w{link}").observe(f"keeps exchange {link}", F.count("*"))
    job = StagedJob(chain)
    lose_everything(cluster)

    assert job.digest() == digest(source)
    seen.assert_recomputed_once(5 * 3)


def test_workers_killed_and_back_at_once_do_not_pass_for_whole(spark, cluster, seen):
    def kill_all(*_):
        cluster.stop(signal.SIGKILL)
        cluster.start()

    source = noise(spark, 5000, 12)
    trap = cluster.trap(lambda frame: frame.pushes_from_map(TASK_SLOTS), kill_all)
    assert digest(source.repartition(3, "w0")) == digest(source)
    assert trap.victims
    seen.assert_recomputed_once(12)


@pytest.mark.every_spark
@pytest.mark.parametrize("user_code", ["udf", "pandas_udf", "mapPartitions"])
def test_loss_under_python_code_reruns_the_maps(spark, cluster, seen, user_code):
    shuffled = spark.range(0, IDS, 1, 3).repartition(2, "id")
    if user_code == "mapPartitions":
        doubled = shuffled.rdd.mapPartitions(lambda rows: ((row.id * 2,) for row in rows))
    else:
        # Being nondeterministic keeps it on this side of the exchange.
        double = getattr(F, user_code)(lambda value: value * 2, "long").asNondeterministic()
        doubled = shuffled.select(double("id")).rdd
    assert seen.maps_run() == 3
    lose_everything(cluster)

    assert sorted(value for (value,) in doubled.collect()) == list(range(0, 2 * IDS, 2))
    seen.assert_recomputed_once(3)


def lose_input_of_a_half_done_stage(spark, cluster, gate, ids, then=lambda ids: ids):
    """Reads the eight partitions of `ids`. Two tasks finish, four wait with their rows, and two find theirs lost."""

    def hold(index, rows):
        rows = list(rows)
        if index >= 2:
            gate.wait()
        return rows

    job = Background(spark, lambda: sorted(then(ids.mapPartitionsWithIndex(hold)).collect()))
    job.await_arrivals(gate, TASK_SLOTS)
    lose_everything(cluster)
    gate.open()
    return job


def dealt_in_random_order(spark):
    """Spark knows that this deal depends on the order of a shuffle's output."""
    mixed = spark.sparkContext.range(IDS, numSlices=2).repartition(2)
    return mixed.mapPartitions(lambda ids: sorted(ids, key=lambda _: os.urandom(4))).repartition(8)


def keyed_at_random(spark):
    """Spark learns only from the row checksums that a rerun differs."""
    key = F.expr("reflect('java.util.UUID', 'randomUUID')")
    return spark.range(0, IDS, 1, 2).withColumn("key", key).repartition(8, "key").rdd.map(lambda row: row.id)


NEEDS_CHECKSUMS = pytest.mark.skipif(spark_version() < (4, 2), reason="Spark takes row checksums by default from 4.2")
UNREPEATABLE = [dealt_in_random_order, pytest.param(keyed_at_random, marks=NEEDS_CHECKSUMS)]


@pytest.mark.every_spark
@pytest.mark.parametrize("unrepeatable", UNREPEATABLE)
def test_half_done_result_stage_aborts_if_its_input_cannot_be_repeated(spark, cluster, gate, unrepeatable):
    job = lose_input_of_a_half_done_stage(spark, cluster, gate, unrepeatable(spark))
    with pytest.raises(Exception, match="indeterminate"):
        job.result()


@pytest.mark.every_spark
@pytest.mark.parametrize("unrepeatable", UNREPEATABLE)
def test_half_done_map_stage_rolls_back_if_its_input_cannot_be_repeated(spark, cluster, seen, gate, unrepeatable):
    def shuffle_again(ids):
        return ids.keyBy(int).partitionBy(2).values()

    job = lose_input_of_a_half_done_stage(spark, cluster, gate, unrepeatable(spark), shuffle_again)
    assert job.result() == list(range(IDS))
    assert seen.stage_retries() == 1


@pytest.mark.every_spark
def test_half_done_result_stage_goes_on_if_its_input_can_be_repeated(spark, cluster, seen, gate):
    ids = spark.range(0, IDS, 1, 2).repartition(8, "id").rdd.map(lambda row: row.id)
    assert lose_input_of_a_half_done_stage(spark, cluster, gate, ids).result() == list(range(IDS))
    seen.assert_recomputed_once(2)


def test_stale_fetch_failure_causes_no_second_rerun(spark, cluster, seen, gate):
    rerun_ended = threading.Event()

    def of_first_partition(frame):
        return frame.answers(Request.FETCH) and 1 not in protobuf_fields(frame.fields[2])

    def hold_reply(_node, frame):
        for byte in frame.raw:
            yield bytes([byte])
            rerun_ended.wait(3)

    def hold_retry(rows):
        ids = [row.id for row in rows]
        gate.wait()
        return ids

    ids = spark.range(0, IDS, 1, 2).repartition(2, "id").rdd.mapPartitions(hold_retry)
    lose_everything(cluster)
    trap = cluster.trap(of_first_partition, hold_reply)
    job = Background(spark, ids.collect)
    job.await_arrivals(gate, 2)
    assert trap.victims
    assert seen.log().count("FetchFailed(") == 1
    rerun_ended.set()
    until(lambda: seen.log().count("FetchFailed(") == 2, "the old reducer to fail")
    gate.open()

    assert sorted(job.result()) == list(range(IDS))
    seen.assert_recomputed_once(2)


@pytest.mark.every_spark
@pytest.mark.parametrize("straggler_ends", ["first", "last"])
def test_map_of_an_abandoned_stage_attempt_never_mixes_with_its_rerun(spark, cluster, seen, new_gate, straggler_ends):
    straggler, bystanders, rerun, readers = (new_gate() for _ in range(4))

    def stamp(index, rows):
        attempt, is_first = TaskContext.get().taskAttemptId(), straggler.first_time(index)
        yield from ((row.id, (index, attempt)) for row in rows)
        if index == 0:
            (straggler if is_first else rerun).wait()
        elif is_first:
            bystanders.wait()

    def hold(pairs):
        readers.wait()
        return pairs

    stamped = spark.range(0, IDS, 1, 2).repartition(5, "id").rdd.mapPartitionsWithIndex(stamp)
    job = Background(spark, stamped.partitionBy(5).mapPartitions(hold).collect)
    job.await_arrivals(straggler, 1)
    job.await_arrivals(bystanders, TASK_SLOTS - 1)
    # The fifth task has yet to start, and will find its input lost.
    lose_everything(cluster)
    bystanders.open()
    job.await_arrivals(rerun, 1)
    for each in (straggler, rerun) if straggler_ends == "first" else (rerun, straggler):
        each.open()
        time.sleep(1)
    readers.open()

    pairs = job.result()
    assert sorted(key for key, _ in pairs) == list(range(IDS))
    assert len({stamp for _, stamp in pairs}) == 5, "the rows of one map came from two attempts"
    assert seen.stage_retries() == 1
