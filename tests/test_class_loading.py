"""Shuffles go to the workers when a task's class loader has its own copy of Faro's classes."""

import pytest

from harness import systems
from harness.nodes import FLUSH_AT_ONCE
from harness.rows import StagedJob, digest, keyed
from harness.waiting import until

pytestmark = pytest.mark.every_spark


def test_rows_are_right_when_the_users_jars_come_first(start_spark, start_cluster):
    cluster = start_cluster(workers=2, flags=FLUSH_AT_ONCE)
    conf = {"spark.executor.userClassPathFirst": "true", "spark.jars": str(systems.DIST / systems.FARO_JAR)}
    spark = start_spark(cluster, conf, master="local-cluster[1,1,2048]")
    source = keyed(spark, 50_000, maps=3)

    job = StagedJob(source.repartition(5, "k"))
    assert job.digest() == digest(source)
    until(lambda: all(any(server.folder.glob("*.data")) for server in cluster.servers), "data on each worker")
