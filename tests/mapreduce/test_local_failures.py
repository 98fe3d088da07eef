"""Under the local runner, which runs no task twice, a job is right or fails with the cause."""

import subprocess

import pytest

from harness.hadoop import COLLECTOR, CONSUMER
from harness.nodes import break_connection
from harness.proxy import Request
from harness.waiting import until
from harness.words import COUNT, JOBS, LITTLE_MEMORY, Words

STOCK_COLLECTOR = "org.apache.hadoop.mapred.MapTask$MapOutputBuffer"
STOCK_CONSUMER = "org.apache.hadoop.mapreduce.task.reduce.Shuffle"
IMPATIENT = {"faro.worker.wait": "1s"}


@pytest.mark.parametrize("request_", [Request.PUSH, Request.FETCH], ids=["push", "fetch"])
def test_a_killed_worker_fails_no_task(hadoop, cluster, faro, words, request_):
    trap = cluster.trap(lambda frame: frame.asks(request_), lambda node, _: node.stop())
    words.assert_counted_by(hadoop.submit(COUNT | faro, words.folder))
    assert not trap.victim().up


def test_a_map_whose_only_push_fails_does_not_succeed(hadoop, cluster, faro, tmp_path):
    words = Words(tmp_path, maps=1, words_per_map=100, vocabulary=20)
    trap = cluster.trap(lambda frame: frame.asks(Request.PUSH), lambda *_: cluster.stop())
    job = hadoop.submit(COUNT | faro | IMPATIENT, words.folder)
    assert not job.succeeds()
    assert trap.victim()
    assert "PushingCollector.flush" in job.diagnostics()


def test_a_last_push_that_is_lost_is_sent_again(hadoop, cluster, faro, tmp_path):
    words = Words(tmp_path, maps=1, words_per_map=100, vocabulary=20)
    trap = cluster.trap(lambda frame: frame.asks(Request.PUSH), break_connection, times=2)
    words.assert_counted_by(hadoop.submit(COUNT | faro, words.folder))
    assert len(trap.victims) == 2


def test_a_mapper_cannot_ignore_the_loss_of_its_records(hadoop, faro, many_words):
    careless = {
        "mapreduce.job.map.class": f"{JOBS}.Careless",
        "mapreduce.job.combine.class": f"{JOBS}.Careless$FailsOnce",
        "mapreduce.input.fileinputformat.inputdir": str(many_words.folder / "words0"),
    }
    job = hadoop.submit(COUNT | faro | LITTLE_MEMORY | careless, many_words.folder)
    assert not job.succeeds()
    assert "output is incomplete: java.io.IOException: The test has this combiner fail" in job.diagnostics()


def test_losing_both_copies_fails_the_job(hadoop, cluster, faro, words):
    trap = cluster.trap(lambda frame: frame.asks(Request.FETCH), lambda *_: cluster.replace())
    job = hadoop.submit(COUNT | faro | IMPATIENT, words.folder)
    assert not job.succeeds()
    assert trap.victim()
    assert "The local runner cannot run maps again" in job.diagnostics()


def test_a_killed_job_ends_while_its_fetches_go_unanswered(hadoop, cluster, faro, words):
    def is_reading():
        return b"SortingConsumer" in subprocess.check_output(["jstack", str(hadoop.process.pid)])

    trap = cluster.trap(lambda frame: frame.asks(Request.FETCH), lambda *_: [], times=float("inf"))
    job = hadoop.submit(COUNT | faro, words.folder)
    until(lambda: trap.victims, "a fetch to go unanswered")
    assert is_reading()
    job.java.killJob()
    until(lambda: not is_reading(), "the reducer to end", within_s=8)
    assert not job.succeeds()


def test_with_no_worker_the_whole_job_uses_hadoops_own_shuffle(hadoop, cluster, faro, script, words):
    cluster.stop()
    script.order("m_000000_0", "hold")
    job = hadoop.submit(script.conf | faro | {"faro.fallback": "true"}, words.folder)
    script.await_arrival(job, "m_000000_0")
    cluster.start()
    script.release()
    words.assert_counted_by(job)
    assert "uses Hadoop's own shuffle" in job.log()
    assert not any(node.requests[Request.PUSH] for node in cluster.nodes)


def test_with_no_worker_and_no_fallback_the_job_fails(hadoop, cluster, faro, words):
    cluster.stop()
    job = hadoop.submit(COUNT | faro | IMPATIENT, words.folder)
    assert not job.succeeds()
    assert "faro.fallback is false" in job.diagnostics()


@pytest.mark.parametrize(
    ("conf", "cause"),
    [
        ({"faro.cluster": " "}, "faro.cluster is not set"),
        ({"Faro.Replcias": "2"}, "did you mean faro.replicas?"),
        ({"faro.replicas": "many"}, "faro.replicas=many"),
        ({CONSUMER: STOCK_CONSUMER}, f"Faro needs {CONSUMER}="),
        ({COLLECTOR: STOCK_COLLECTOR}, f"Faro needs {COLLECTOR}="),
        ({COLLECTOR: f"faro.mapreduce.FaroMapOutputCollector,{STOCK_COLLECTOR}"}, "and no other class"),
    ],
    ids=["no-cluster", "misspelt", "bad-value", "no-consumer", "no-collector", "two-collectors"],
)
def test_a_bad_setting_is_named(hadoop, faro, words, conf, cause):
    job = hadoop.submit(COUNT | faro | conf, words.folder)
    assert not job.succeeds()
    assert cause in job.diagnostics()
