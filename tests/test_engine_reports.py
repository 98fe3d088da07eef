"""What Faro reports to Spark is true: the UI's metrics, and the row checksums that decide on a rollback."""

import pytest

from harness.driver import spark_version
from harness.rows import NOISE_ROW_BYTES, StagedJob, digest, noise
from harness.spark import Stages, to_jvm_pairs

pytestmark = pytest.mark.every_spark


def test_ui_counts_the_rows_and_bytes_of_a_query(spark):
    rows, stages = 300_000, Stages(spark)
    digest(noise(spark, rows, 4).repartition(20, "w0"))
    written = stages.total("shuffleWriteBytes")
    assert stages.total("shuffleWriteRecords") == stages.total("shuffleReadRecords") == rows
    assert rows * NOISE_ROW_BYTES <= written <= rows * NOISE_ROW_BYTES * 1.15, "hashes neither shrink nor double"
    assert stages.total("shuffleReadBytes") == pytest.approx(written, rel=0.02)
    assert stages.total("shuffleWriteTime") > 0


def test_ui_counts_records_after_the_map_side_combine(spark):
    stages = Stages(spark)
    pairs = to_jvm_pairs(spark.range(0, 40_000, 1, 4).selectExpr("string(id % 100)", "id"))
    assert pairs.keys().distinct(3).count() == 100
    assert stages.total("shuffleWriteRecords") == stages.total("shuffleReadRecords") == 4 * 100


def row_checksum(spark, value):
    """The checksum that Spark holds for a map that wrote `value` for each `id` below 5,000."""
    shuffle = spark.sparkContext._jsc.sc().newShuffleId() + 1
    job = StagedJob(spark.range(0, 5000, 1, 1).selectExpr(f"{value} AS v").repartition(7, "v"))
    tracker = spark.sparkContext._jsc.sc().taskScheduler().mapOutputTracker()
    (status,) = tracker.shuffleStatuses().apply(shuffle).mapStatuses()
    assert job.digest().startswith("5000:")
    return status.checksumValue()


@pytest.mark.skipif(spark_version() < (4, 2), reason="Spark takes row checksums by default from 4.2")
def test_row_checksums_follow_the_rows_and_not_their_order(spark):
    ascending = row_checksum(spark, "id")
    assert ascending != 0
    assert row_checksum(spark, "4999 - id") == ascending
    assert row_checksum(spark, "IF(id = 1234, 5000, id)") not in (0, ascending)
