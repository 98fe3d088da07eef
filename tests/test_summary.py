"""The line that the driver logs for each shuffle."""

import re

import pytest

from harness.evidence import Evidence
from harness.rows import digest
from harness.servers import MIB
from harness.spark import Stages

LINE = (
    r"shuffle \d+ in summary: ([\d.]+) MiB in 8 partitions; compression: ([\d.]+)x; "
    r"skew: ([\d.]+)x \(partition \d has .+, the median .+\); reallocations: 0"
)


def test_summary_agrees_with_spark_and_shows_skew_even_if_the_application_stops_at_once(
    driver, start_spark, shared_cluster
):
    spark = start_spark(shared_cluster, master="local[2]")
    seen, stages = Evidence(driver, spark), Stages(spark)
    # Half of the rows have one key, so its partition has nine times the rows of any other.
    rows = spark.range(0, 400_000, 1, 4).selectExpr("if(id % 2 = 0, 0, id) AS k", "xxhash64(id) AS v", "7L AS same")
    digest(rows.repartition(8, "k"))
    written = stages.total("shuffleWriteBytes")
    driver.stop_session()

    (line,) = seen.lines("in summary.* in 8 partitions")
    mib, compression, skew = map(float, re.fullmatch(LINE, line.text).groups())
    assert mib == pytest.approx(written / MIB, abs=0.06)
    # A row is a null bitmap and three words.
    assert compression == pytest.approx(400_000 * 32 / written, rel=0.3)
    assert 6 < skew < 12
