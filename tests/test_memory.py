"""Executors and workers stay inside their memory, and the data lands on the workers."""

import signal

import pytest

from harness.rows import NOISE_ROW_BYTES, digest, noise
from harness.servers import MIB
from harness.spark import Stages, settings
from harness.systems import DEFAULT_COPIES


def test_small_executor_with_four_tasks_feeds_ten_thousand_partitions(start_cluster, start_spark):
    cluster, rows = start_cluster(), 4_000_000
    conf = {"spark.executor.memory": "512m", "spark.cleaner.referenceTracking": "false"}
    spark = start_spark(cluster, conf, master="local-cluster[1,4,512]")
    source, stages = noise(spark, rows, 4), Stages(spark)
    # The maps write all 10,000 partitions; adaptive execution reads them with fewer tasks.
    with settings(spark, {"spark.sql.shuffle.partitions": "10000"}):
        assert digest(source.repartition("w0")) == digest(source)
    assert stages.total("numFailedTasks") == 0

    assert [worker.stop(signal.SIGTERM) for worker in cluster.servers] == [0, 0, 0]
    assert sum(worker.stored_bytes() for worker in cluster.servers) >= DEFAULT_COPIES * rows * NOISE_ROW_BYTES


@pytest.mark.slow
def test_worker_takes_twenty_times_its_memory_while_executors_use_no_disk(driver, start_cluster, start_spark):
    cluster = start_cluster(workers=1, flags=["--memory", "256MiB"])
    spark = start_spark(cluster, {"spark.faro.replicas": "1"})
    source, stages = noise(spark, 5 * 10**9 // NOISE_ROW_BYTES + 1, 40), Stages(spark)
    assert digest(source.repartition(400, "w0")) == digest(source)

    (worker,) = cluster.servers
    assert stages.total("shuffleWriteBytes") >= 5 * 10**9
    print(f"the worker peaked at {worker.peak_mib():.0f} MiB")
    assert worker.peak_mib() < 320
    assert stages.total("diskBytesSpilled") == 0
    written = [executor.io_counters().write_bytes for executor in driver.executors()]
    assert len(written) == 2
    assert max(written) < 64 * MIB, "an executor wrote more than its logs and unpacked libraries"


@pytest.mark.slow
def test_one_map_writes_one_partition_of_more_than_four_gibibytes(start_cluster, start_spark):
    spark = start_spark(start_cluster(workers=1, flags=["--memory", "256MiB"]), {"spark.faro.replicas": "1"})
    source, stages = noise(spark, 45 * 10**8 // NOISE_ROW_BYTES, 1), Stages(spark)
    assert digest(source.repartition(1)) == digest(source)
    assert stages.total("shuffleReadBytes") > 4 << 30
