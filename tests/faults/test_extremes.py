"""Sizes and counts at which fixed-width fields overflow and budgets deadlock."""

import pytest
from pyspark import TaskContext
from pyspark.sql import functions as F

from harness.evidence import Evidence
from harness.rows import digest, keyed
from harness.servers import MIB
from harness.spark import settings


def test_value_of_200_mb_passes_through_workers_of_32_mib(spark, cluster, seen):
    cluster.flush("--memory", "32MiB")
    # Ciphertext, so that no codec shrinks it.
    plain = "repeat(md5(string(id)), IF(id = 777, 6250000, 1))"
    value = f"aes_encrypt({plain}, '0123456789abcdef', 'GCM', 'DEFAULT', unhex(repeat('00', 12))) AS v"
    source = spark.range(0, 2000, 1, 2).selectExpr("id", value)

    assert digest(source.repartition(3, "id")) == digest(source)
    assert seen.total("shuffleWriteBytes") >= 200_000_000
    assert max(node.server.peak_mib() for node in cluster.nodes) < 64
    seen.assert_nothing_redone(2)


def test_hundred_thousand_partitions_of_little_data(spark, seen):
    source = keyed(spark, 50_000, maps=4)
    with settings(spark, {"spark.sql.shuffle.partitions": "100000"}):
        assert digest(source.repartition("id")) == digest(source)
    seen.assert_nothing_redone(4)


@pytest.mark.slow
def test_seventieth_attempt_of_a_map_is_told_from_the_others(driver, start_session):
    def stamp(ids):
        attempt = TaskContext.get().attemptNumber()
        yield from ((i, attempt) for i in ids)
        if attempt < 70:
            raise RuntimeError("not this attempt")

    stamped = start_session(master="local[2,71]").sparkContext.range(100, numSlices=1).mapPartitions(stamp)
    assert sorted(stamped.partitionBy(3).collect()) == [(i, 70) for i in range(100)]


@pytest.mark.slow
def test_writers_beside_a_spilling_sort_lose_no_skewed_row(driver, start_session):
    conf = {"spark.executor.memory": "512m", "spark.sql.shuffle.partitions": "10000"}
    spark = start_session(conf, master="local-cluster[1,4,512]")
    columns = "IF(id % 3 = 0, id, 7) AS k", "repeat(md5(string(id)), IF(id % 10007 = 0, 20000, id % 16)) AS v"
    source, seen = spark.range(0, 600_000, 1, 4).selectExpr(*columns), Evidence(driver, spark)
    # The optimizer drops a sort that is right below an exchange, but not one below an observation.
    ordered = source.sortWithinPartitions("v").observe("keeps the sort", F.count("*"))

    assert digest(ordered.repartition("k")) == digest(source)
    assert seen.total("memoryBytesSpilled") > 16 * MIB
    seen.assert_nothing_redone(4)
