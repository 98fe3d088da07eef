"""Frames are lost, damaged, slow or late while every worker is healthy. Each row still arrives once."""

import math
import socket
import time

import pytest
from pyspark import TaskContext

from harness.nodes import break_connection
from harness.proxy import PREFIX, Request
from harness.rows import StagedJob, digest, noise
from harness.spark import settings

SKEW = {
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.adaptive.forceOptimizeSkewedJoin": "true",
    "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": "16k",
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "16k",
    "spark.sql.shuffle.partitions": "12",
}


def lose_one_reply_to_each_push(cluster):
    """Each batch is then stored twice on one of its workers, the last batch of each map included."""
    lost = set()

    def is_first_reply(frame):
        batch = frame.fields.get(4), frame.fields.get(5)
        return frame.answers(Request.PUSH) and batch not in lost and not lost.add(batch)

    return cluster.trap(is_first_reply, break_connection, times=math.inf)


def test_batches_that_were_stored_twice_are_read_once(spark, cluster, seen):
    source = noise(spark, 200_000, 4)
    want, trap = digest(source), lose_one_reply_to_each_push(cluster)
    assert digest(source.repartition(2, "w0")) == want
    assert len(trap.victims) > 2 * 4, "no map pushed a slot more than one batch"
    seen.assert_nothing_redone(4)


@pytest.mark.every_spark
def test_skew_splits_are_exact_after_lost_replies_failed_maps_and_a_killed_worker(spark, cluster, seen):
    rows, maps = 60_000, 12

    def fail_some_once(ids):
        yield from ((7 if i % 10 else i % 1000, i) for i in ids)
        if TaskContext.get().partitionId() % 4 == 1 and TaskContext.get().attemptNumber() == 0:
            raise RuntimeError("the first attempt fails, which leaves a gap in the attempts' ids")

    left = spark.sparkContext.range(rows, numSlices=maps).mapPartitions(fail_some_once).toDF("k long, id long")
    right = spark.range(0, 1000, 1, 2).selectExpr("id AS k")
    replies = lose_one_reply_to_each_push(cluster)
    kill = cluster.trap(lambda frame: frame.asks(Request.FETCH), lambda node, _: node.stop())
    with settings(spark, SKEW):
        # Only the left side of an outer join can be split, so the second join reads the same exchange whole.
        split = left.join(right, "k", "left").select("k", "id")
        whole = left.join(right, "k", "full").select("k", "id")
        both = split.union(whole).selectExpr("count(id)", "sum(id)", "sum(id * id)")
        assert list(both.collect()[0]) == [2 * sum(i**power for i in range(rows)) for power in range(3)]

    plan = both._jdf.queryExecution().executedPlan().toString().split("== Initial Plan ==")[0]
    assert "skewed" in plan
    assert "ReusedExchange" in plan
    assert len(replies.victims) >= maps
    assert not kill.victim().up
    assert (seen.total("numFailedTasks"), seen.stage_retries()) == (3, 0)


def flip(at):
    def harm(_node, frame):
        damaged = bytearray(frame.raw)
        damaged[at] ^= 0x55
        return [bytes(damaged)]

    return harm


@pytest.mark.parametrize(
    ("when", "at"),
    [
        (lambda frame: frame.asks(Request.PUSH), -100),
        (lambda frame: frame.answers(Request.PUSH), PREFIX.size),
        (lambda frame: frame.answers(Request.FETCH), -100),
    ],
    ids=["batch", "acknowledgement", "chunk"],
)
def test_byte_flipped_in_transit_does_no_harm(spark, cluster, seen, when, at):
    source = noise(spark, 10_000, 2)
    want, trap = digest(source), cluster.trap(when, flip(at))
    job = StagedJob(source.repartition(3, "w0"))
    # A damaged batch must have been refused and sent again: the other copy cannot be counted on.
    if trap.victims:
        next(node for node in cluster.nodes if node is not trap.victim()).stop()
    assert job.digest() == want
    assert trap.victims
    seen.assert_nothing_redone(2)


def trickle(_node, frame):
    """Takes 8 s over the frame, which is longer than a worker may be silent."""
    step = math.ceil(len(frame.raw) / 16)
    for start in range(0, len(frame.raw), step):
        yield frame.raw[start : start + step]
        time.sleep(0.5)


@pytest.mark.parametrize(
    "when",
    [
        pytest.param(lambda frame: frame.asks(Request.PUSH), id="push"),
        pytest.param(lambda frame: frame.answers(Request.FETCH), id="fetch", marks=pytest.mark.slow),
    ],
)
def test_slow_worker_is_not_taken_for_dead(spark, cluster, seen, when):
    source = noise(spark, 10_000, 2)
    want, trap = digest(source), cluster.trap(when, trickle)
    assert digest(source.repartition(3, "w0")) == want
    assert trap.victims
    assert time.time() - trap.sprung_at > 7
    assert seen.lines("reallocated|sound copy") == []
    seen.assert_nothing_redone(2)


@pytest.mark.slow
def test_push_that_arrives_after_its_timeout_adds_no_rows(spark, cluster, seen):
    source, held = noise(spark, 10_000, 2), []
    greeting = cluster.trap(lambda frame: frame.asks(Request.HELLO), lambda _, frame: held.append(frame.raw))
    push = cluster.trap(lambda frame: frame.asks(Request.PUSH), lambda _, frame: held.append(frame.raw) or [])
    job = StagedJob(source.repartition(3, "w0"))
    assert greeting.victims
    assert seen.lines(rf"worker {push.victim().address} failed \(silent")

    with socket.create_connection((push.victim().server.host.address, push.victim().server.port), 10) as late:
        replies = []
        for frame in held:
            late.sendall(frame)
            replies.append(late.recv(1024)[PREFIX.size] >> 3)
    assert replies == [1, 2], "the worker did not welcome the connection and store the batch"
    assert job.digest() == digest(source)
    seen.assert_nothing_redone(2)
