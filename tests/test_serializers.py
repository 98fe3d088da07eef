"""JVM records survive Kryo, whose streams can be cut between records, on each of the writer's paths."""

import pytest

from harness.rows import digest
from harness.spark import KRYO, from_jvm_pairs, jvm_spark, to_jvm_pairs

pytestmark = pytest.mark.every_spark


@pytest.fixture
def spark(start_spark, shared_cluster):
    return start_spark(shared_cluster, KRYO, master="local[2]")


@pytest.fixture
def source(spark):
    return spark.range(0, 60_000, 1, 4).selectExpr("lpad(string(id * 7919 % 3001), 4, '0') AS k", "id")


@pytest.mark.parametrize("partitions", [5, 300])
def test_kryo_records_are_partitioned(spark, source, partitions):
    shuffled = to_jvm_pairs(source).partitionBy(jvm_spark(spark).HashPartitioner(partitions))
    assert shuffled.rdd().dependencies().head().serializer().getClass().getSimpleName() == "KryoSerializer"
    assert digest(from_jvm_pairs(spark, shuffled)) == digest(source)


def test_kryo_records_are_combined_and_sorted(spark, source):
    distinct = to_jvm_pairs(source).keys().distinct(7).zipWithUniqueId()
    keys = [key for key, _ in from_jvm_pairs(spark, distinct.sortByKey(True, 4)).collect()]
    assert keys == [f"{i:04}" for i in range(3001)]
