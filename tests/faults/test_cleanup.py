"""Workers delete what is released and nothing else, and a released shuffle never reads as an empty one."""

import signal

import pytest

from harness.evidence import await_empty_disks
from harness.nodes import FLUSH_AT_ONCE
from harness.proxy import Request
from harness.rows import StagedJob, noise
from harness.spark import jvm_spark, to_jvm_pairs
from harness.waiting import until

IDS, MAPS = 4000, 2
GONE_S = 5


def shuffled_ids(spark):
    return spark.sparkContext.range(IDS, numSlices=MAPS).keyBy(int).partitionBy(6).values()


@pytest.mark.every_spark
def test_cleaned_shuffle_is_written_afresh_when_its_rdd_runs_again(spark, cluster, seen):
    cluster.flush(*FLUSH_AT_ONCE)
    ids = shuffled_ids(spark)
    for runs in (1, 2, 3):
        assert sorted(ids.collect()) == list(range(IDS))
        seen.assert_nothing_redone(runs * MAPS)
        cluster.await_data_on_disk()
        ids.cleanShuffleDependencies(blocking=True)
        until(lambda: not cluster.data_files(), "the shuffle to be deleted", GONE_S)


def test_shuffle_cleaned_under_its_reader_is_a_fetch_failure_and_not_empty(cluster, start_session):
    def clean(*_):
        ids.cleanShuffleDependencies(blocking=True)
        until(lambda: not cluster.data_files(), "the shuffle to be deleted", GONE_S)

    cluster.replace(*FLUSH_AT_ONCE)
    # With one stage attempt, the fetch failure itself ends the job.
    spark = start_session({"spark.stage.maxConsecutiveAttempts": "1"}, master="local[1]")
    ids = shuffled_ids(spark)
    assert ids.count() == IDS
    cluster.await_data_on_disk()
    cluster.trap(lambda frame: frame.asks(Request.FETCH), clean)

    with pytest.raises(Exception, match=r"FetchFailedException: shuffle \d+: it was released"):
        ids.count()


def test_driver_gc_returns_the_workers_to_their_baseline(spark, cluster, seen):
    pairs = to_jvm_pairs(spark.range(0, 100, 1, 1).selectExpr("string(id)", "id"))
    shuffles = [pairs.partitionBy(jvm_spark(spark).HashPartitioner(3)) for _ in range(60)]
    assert shuffles[0].count() == 100
    cluster.replace(*FLUSH_AT_ONCE)
    cluster.await_master()

    assert [shuffled.count() for shuffled in shuffles] == [100] * 60
    assert seen.stage_retries() == 1
    until(lambda: len(cluster.data_files()) >= 60 * 3 * 2, "every copy to be on disk")
    del shuffles
    await_empty_disks(spark, cluster)


@pytest.mark.every_spark
@pytest.mark.parametrize("restart", [None, signal.SIGTERM, signal.SIGKILL], ids=["no-restart", "graceful", "killed"])
def test_stopped_application_leaves_no_data(driver, cluster, start_session, restart):
    driver.stop_session()
    cluster.replace(*FLUSH_AT_ONCE)
    job = StagedJob(noise(start_session(), 5000, 2).repartition(3, "w0"))
    cluster.await_data_on_disk()
    if restart:
        cluster.stop(restart)
        cluster.start()
    assert cluster.data_files()

    driver.stop_session()
    until(lambda: not cluster.data_files(), "the data to be deleted", GONE_S)
    del job
