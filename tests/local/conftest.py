"""Fixtures for the local store: sessions with Faro's manager and no cluster."""

import pytest

from harness.evidence import Evidence, running_tasks
from harness.systems import FARO_MANAGER
from harness.waiting import until

TWO_EXECUTORS = "local-cluster[2,1,2048]"
#: As on two hosts, each executor fetches the other's output. A failed fetch is not tried again.
APART = {"spark.shuffle.readHostLocalDisk": "false", "spark.shuffle.io.maxRetries": "0"}
FETCHER_LOG = """
logger.fetcher.name = org.apache.spark.storage.ShuffleBlockFetcherIterator
logger.fetcher.level = info
"""
QUICK_CONFORMANCE = ("without_columns", "skewed_join", "by_map", "row_checksums")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith("tests/local/test_local_conformance") and not any(
            name in item.name for name in QUICK_CONFORMANCE
        ):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def start_local(driver):
    """Starts a session, or goes on with one of the same settings. Its executors log what Spark's fetcher is asked."""
    log_settings = driver.home / "conf/fetcher.properties"
    log_settings.write_text((driver.home / "conf/log4j2.properties").read_text() + FETCHER_LOG)
    base = {
        "spark.shuffle.manager": FARO_MANAGER,
        "spark.executor.memory": "2g",
        "spark.executor.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -Dlog4j2.configurationFile={log_settings}",
    }

    def start(conf=None, master=TWO_EXECUTORS):
        spark = driver.session(master, base | (conf or {}))
        if master == TWO_EXECUTORS:
            backend = spark.sparkContext._jsc.sc().schedulerBackend()
            until(lambda: backend.getExecutorIds().size() == 2 and not any(running_tasks(spark)), "two idle executors")
        return spark

    return start


@pytest.fixture
def spark(start_local):
    """The shared session."""
    return start_local(APART)


@pytest.fixture
def seen(driver, spark):
    return Evidence(driver, spark)
