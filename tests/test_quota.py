"""A tenant's quota, as a Spark job meets it."""

import subprocess

import pytest

from harness.credentials import secured
from harness.rows import digest, noise
from harness.servers import LOOPBACK
from harness.spark import jvm_spark
from harness.systems import DIST
from harness.waiting import until


def test_job_over_its_quota_fails_with_that_message_and_no_other_application_does(driver, start_spark):
    def run_another_application(credentials, size):
        flags = ["--cluster", cluster.conf["spark.faro.cluster"], "--credentials", credentials, "--size", size]
        subprocess.run([DIST / "faro", "bench", *flags, "--batch-size", "256KiB"], check=True, timeout=60)

    def is_released():
        return not any(any(worker.folder.glob("*.data")) for worker in cluster.servers)

    with secured([LOOPBACK] * 2, ["--flush-after", "0s"]) as cluster:
        tenant = cluster.credentials.add("thrifty", "--quota", "16MiB")
        spark = start_spark(cluster, {"spark.faro.credentials": str(tenant), "spark.faro.fallback": "true"}, "local[2]")
        logged = len(driver.log())
        # Holding the query keeps its shuffle on the workers.
        large = noise(spark, 400_000, 8).repartition(4, "w0")._jdf.queryExecution()
        with pytest.raises(Exception, match=r'over its quota: .* tenant "thrifty" holds .* of a quota of 16\.0 MiB'):
            large.toRdd()
        until(lambda: max(worker.stored_bytes() for worker in cluster.servers) > 12 << 20, "the data to be flushed")

        run_another_application(tenant, "3MiB")
        run_another_application(cluster.credentials.tenant, "32MiB")

        jvm_spark(spark).SparkEnv.get().shuffleManager().unregisterShuffle(0)
        until(is_released, "the failed job's shuffle to be released")
        small = noise(spark, 100_000, 2)
        assert digest(small.repartition(4, "w0")) == digest(small)
        assert not any(words in driver.log()[logged:] for words in ("falls back", "reallocated"))
        driver.stop_session()
