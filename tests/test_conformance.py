"""What any Spark shuffle manager must get right, through three workers. Spark's own shuffle passes every case.

Those marked slow have a stricter counterpart among the fault tests, which `make test` runs.
"""

import os
import signal
import threading
import time

import pytest
from pyspark import BarrierTaskContext, TaskContext
from pyspark.sql import functions as F

from harness.driver import spark_version
from harness.rows import StagedJob, fingerprint, keyed
from harness.spark import settings


@pytest.mark.parametrize("partitions", [1, 200, 201, pytest.param(2001, marks=pytest.mark.slow)])
def test_partition_counts_around_each_threshold(spark, partitions):
    source = keyed(spark, 200_000)
    assert fingerprint(source.repartition(partitions, "k")) == fingerprint(source)


def test_ten_rows_in_many_partitions(spark):
    source = keyed(spark, 10)
    assert fingerprint(source.repartition(2500, "id")) == fingerprint(source)


def test_empty_shuffles(spark):
    assert spark.sparkContext.emptyRDD().map(lambda x: (x, x)).groupByKey(3).collect() == []
    nothing = keyed(spark, 1000).where("xxhash64(id) = 0")
    assert nothing.repartition(5, "k").collect() == []
    assert keyed(spark, 1000).join(nothing.hint("merge"), "k", "left_anti").count() == 1000


@pytest.mark.every_spark
def test_rows_without_columns(spark):
    assert keyed(spark, 5000).select().repartition(7).rdd.count() == 5000


@pytest.mark.every_spark
def test_every_type_and_nulls(spark):
    values = [
        "id % 2 = 0", "CAST(id % 256 - 128 AS tinyint)", "CAST(-id AS int)", "xxhash64(id)", "CAST(id / 7 AS float)",
        "IF(id % 5 = 0, double('NaN'), -1 / (id + 1))", "CAST(id / 3 AS decimal(12, 2))",
        "CAST(xxhash64(id) AS decimal(38, 9))", "date_add(DATE'1960-01-01', CAST(id AS int))",
        "timestamp_micros(id * 1000003)", "repeat('洗牌é', CAST(id % 9 AS int))", "unhex(md5(string(id)))",
        "sequence(0, id % 4)", "map('a', id, 'b', NULL)", "named_struct('x', id, 'y', array(string(id)))",
    ]  # fmt: skip
    # 75 columns, so that the null bitmap takes two words.
    columns = [f"IF((id + {i}) % 11 = 0, NULL, {value}) AS c{i}" for i, value in enumerate(values * 5)]
    source = spark.range(0, 20_000, 1, 4).selectExpr("id", *columns)
    assert fingerprint(source.repartition(13, "id")) == fingerprint(source)


@pytest.mark.slow
def test_one_value_larger_than_any_batch(spark):
    source = spark.range(0, 2000, 1, 2).selectExpr("id", "repeat(md5(string(id)), IF(id = 777, 1500000, 1)) AS v")
    assert fingerprint(source.repartition(3, "id")) == fingerprint(source)


@pytest.mark.every_spark
def test_adaptive_plans_see_true_row_counts(spark):
    assert len(spark.sql("SELECT * FROM (SELECT id FROM range(100) DISTRIBUTE BY id) LIMIT 1").collect()) == 1


@pytest.mark.every_spark
def test_adaptive_plans_see_true_sizes(spark):
    big = keyed(spark, 1_000_000)
    joined = big.join(big.selectExpr("id", "concat(v, v) AS w"), "id").selectExpr("sum(length(v) + length(w))")
    joined.collect()
    assert "BroadcastHashJoin" not in final_plan(joined), "a large side was taken for a small one"


def final_plan(df):
    return df._jdf.queryExecution().executedPlan().toString().split("== Initial Plan ==")[0]


@pytest.mark.every_spark
def test_skewed_join_is_split_by_map_range(spark):
    conf = {
        "spark.sql.autoBroadcastJoinThreshold": "-1",
        "spark.sql.adaptive.forceOptimizeSkewedJoin": "true",
        "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": "16k",
        "spark.sql.adaptive.advisoryPartitionSizeInBytes": "16k",
    }
    with settings(spark, conf):
        left = spark.range(0, 300_000, 1, 12).selectExpr("IF(id % 10 = 0, id % 1000, 7) AS k", "id")
        joined = left.join(spark.range(1000).selectExpr("id AS k"), "k").selectExpr("count(*)", "sum(id)")
        assert tuple(joined.collect()[0]) == (300_000, sum(range(300_000)))
        assert "skewed" in final_plan(joined), "the join was not split"


@pytest.mark.every_spark
def test_join_turned_broadcast_reads_by_map(spark):
    conf = {
        "spark.sql.autoBroadcastJoinThreshold": "-1",
        "spark.sql.adaptive.autoBroadcastJoinThreshold": "1m",
        "spark.sql.adaptive.localShuffleReader.enabled": "true",
    }
    with settings(spark, conf):
        joined = keyed(spark, 300_000).join(spark.range(9973).selectExpr("id AS k"), "k").selectExpr("sum(id)")
        assert joined.collect()[0][0] == sum(range(300_000))
        assert "AQEShuffleRead local" in final_plan(joined), "no read by map took place"


def test_python_records_grouped_and_sorted(spark):
    pairs = spark.sparkContext.parallelize(range(60_000), 5).map(lambda i: (i * 7919 % 101, i))
    want = [(key, [i for i in range(60_000) if i * 7919 % 101 == key]) for key in range(101)]
    assert pairs.groupByKey(4).mapValues(sorted).sortByKey().collect() == want


@pytest.mark.every_spark
def test_jvm_records_combined_and_sorted(spark):
    """PySpark combines and sorts in Python, so this reaches the JVM's own operators."""
    words = spark.range(0, 100_000, 1, 5).selectExpr("lpad(string(id * 7919 % 3001), 4, '0')")._jdf
    strings = getattr(words, "as")(spark._jvm.org.apache.spark.sql.Encoders.STRING()).javaRDD()
    want = [f"{i:04}" for i in range(3001)]
    assert sorted(strings.distinct(7).collect()) == want
    assert list(strings.zipWithUniqueId().sortByKey(True, 4).keys().glom().first())[:3] == ["0000"] * 3
    assert dict(strings.countByValue())["0000"] == sum(i * 7919 % 3001 == 0 for i in range(100_000))


@pytest.mark.slow
def test_failed_map_attempt_leaves_no_rows(spark):
    def stamp(ids):
        attempt = TaskContext.get().attemptNumber()
        for i in ids:
            yield i, attempt, os.urandom(500).hex()
        if attempt == 0:
            raise RuntimeError("the first attempt fails after writing everything")

    stamped = (
        spark.sparkContext.parallelize(range(300_000), 2).mapPartitions(stamp).toDF("id long, attempt int, pad string")
    )
    seen = stamped.repartition(4, "id").rdd.map(lambda row: row.attempt).countByValue()
    assert dict(seen) == {1: 300_000}


@pytest.mark.every_spark
def test_barrier_stage_keeps_one_round(spark, tmp_path):
    failed = str(tmp_path / "failed")

    def agree(ids):
        context = BarrierTaskContext.get()
        token = context.allGather(os.urandom(8).hex())[0]
        yield from ((i, token) for i in ids)
        if context.partitionId() == 1 and not os.path.exists(failed):
            open(failed, "w").close()
            time.sleep(3)
            raise RuntimeError("the first round fails once the other task has finished")

    tokens = spark.sparkContext.parallelize(range(1000), 2).barrier().mapPartitions(agree)
    assert list(tokens.partitionBy(3).values().countByValue().values()) == [1000]
    assert os.path.exists(failed), "no round failed"


def test_shuffle_is_read_again_by_a_later_job(spark):
    shuffled = spark.sparkContext.parallelize(range(50_000), 4).map(lambda i: (i, i)).partitionBy(5)
    assert [shuffled.values().sum() for _ in range(3)] == [sum(range(50_000))] * 3


@pytest.mark.slow
def test_cancelled_job_frees_its_slots(spark):
    sc, tracker = spark.sparkContext, spark.sparkContext.statusTracker()

    def cancel_once_running():
        while not tracker.getJobIdsForGroup("doomed"):
            time.sleep(0.1)
        time.sleep(3)
        sc.cancelJobGroup("doomed")

    threading.Thread(target=cancel_once_running, daemon=True).start()
    sc.setJobGroup("doomed", "runs for minutes unless cancelled", interruptOnCancel=True)
    try:
        with pytest.raises(Exception, match="cancel"):
            keyed(spark, 10**9, 2).repartition(50, "k").write.format("noop").mode("overwrite").save()
    finally:
        sc._jsc.clearJobGroup()
    began = time.monotonic()
    assert keyed(spark, 1000).groupBy("k").agg(F.count("*")).count() == 1000
    assert time.monotonic() - began < 20, "the cancelled tasks held their slots"


@pytest.mark.slow
def test_executor_dies_between_map_and_reduce(spark, tmp_path):
    killed = str(tmp_path / "killed")

    def kill_executor_once(pairs):
        try:
            os.close(os.open(killed, os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            return pairs
        with open(f"/proc/{os.getppid()}/stat") as python_daemon:
            os.kill(int(python_daemon.read().rsplit(")", 1)[1].split()[1]), signal.SIGKILL)
        os._exit(1)

    shuffled = spark.sparkContext.parallelize(range(80_000), 8).map(lambda i: (i, i)).partitionBy(4)
    assert shuffled.mapPartitions(kill_executor_once).values().sum() == sum(range(80_000))
    assert os.path.exists(killed), "no executor was killed"


def row_checksum(spark, value):
    """The checksum that Spark holds for a map that wrote `value` for each `id` below 5,000."""
    shuffle = spark.sparkContext._jsc.sc().newShuffleId() + 1
    job = StagedJob(spark.range(0, 5000, 1, 1).selectExpr(f"{value} AS v").repartition(7, "v"))
    tracker = spark.sparkContext._jsc.sc().taskScheduler().mapOutputTracker()
    (status,) = tracker.shuffleStatuses().apply(shuffle).mapStatuses()
    assert job.digest().startswith("5000:")
    return status.checksumValue()


@pytest.mark.every_spark
@pytest.mark.skipif(spark_version() < (4, 2), reason="Spark takes row checksums by default from 4.2")
def test_row_checksums_follow_the_rows_and_not_their_order(spark):
    ascending = row_checksum(spark, "id")
    assert ascending != 0
    assert row_checksum(spark, "4999 - id") == ascending
    assert row_checksum(spark, "IF(id = 1234, 5000, id)") not in (0, ascending)
