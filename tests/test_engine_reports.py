"""What Faro reports to Spark is true: the metrics in its UI."""

import pytest

from harness.rows import NOISE_ROW_BYTES, digest, noise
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
