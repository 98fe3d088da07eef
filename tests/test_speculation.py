"""Of two attempts that run one map at the same time, reducers see exactly one."""

import os
import time

from pyspark import TaskContext

from harness.servers import Host
from harness.spark import Stages

EAGER_SPECULATION = {
    "spark.speculation": "true",
    "spark.speculation.quantile": "0.5",
    "spark.speculation.multiplier": "1",
    "spark.speculation.efficiency.enabled": "false",
    "spark.locality.wait": "0",
}


def test_speculative_attempt_replaces_a_slow_map(driver, start_spark, shared_cluster, tmp_path):
    rows, stalled = 100_000, tmp_path / "stalled"

    def stamp(ids):
        task = TaskContext.get()
        first_map, attempt = task.partitionId() == 0, task.attemptNumber()
        while first_map and attempt > 0 and not stalled.exists():
            time.sleep(0.05)
        for i in ids:
            yield i, task.partitionId(), attempt, os.urandom(400 if first_map else 1).hex()
        if first_map and attempt == 0:
            stalled.touch()
            time.sleep(120)

    # Spark starts a speculative attempt only on another host.
    with driver.standalone([Host("127.0.0.2"), Host("127.0.0.3")]) as master:
        spark = start_spark(shared_cluster, EAGER_SPECULATION, master)
        stages = Stages(spark)
        stamped = spark.sparkContext.parallelize(range(2 * rows), 2).mapPartitions(stamp)
        shuffled = stamped.toDF("id long, map int, attempt int, pad string").repartition(4, "id")
        seen = shuffled.rdd.map(lambda row: (row.map, row.attempt)).countByValue()

        assert stalled.exists(), "the slow attempt never wrote its rows"
        assert any(task["speculative"] and task["status"] == "SUCCESS" for task in stages.tasks())
        assert dict(seen) == {(0, 1): rows, (1, 0): rows}
