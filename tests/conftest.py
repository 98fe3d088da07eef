"""Fixtures for real workers and real Spark, all on loopback.

One driver JVM serves the whole run. It holds one session at a time, and keeps it for as long as consecutive tests
ask for the same settings.
"""

import contextlib

import pytest

from harness import systems
from harness.driver import launch
from harness.servers import LOOPBACK

TWO_EXECUTORS = "local-cluster[2,1,2048]"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "driver" in item.fixturenames:
            item.add_marker("pyspark")


@pytest.fixture(scope="session")
def driver():
    jar = systems.DIST / systems.FARO_JAR
    if not jar.exists():
        pytest.exit(f"{jar} is missing: run `make dist`", returncode=1)
    with launch(jar) as driver:
        yield driver


@pytest.fixture(scope="session")
def shared_cluster(driver):
    """Three workers, for tests that do them no harm."""
    with systems.faro() as cluster:
        yield cluster
        driver.stop_session()


@pytest.fixture
def start_cluster(driver):
    """Starts workers that are this test's alone: `start_cluster(workers=1, flags=["--memory", "256MiB"])`."""
    with contextlib.ExitStack() as clusters:

        def start(workers=3, flags=()):
            return clusters.enter_context(systems.faro([LOOPBACK] * workers, flags))

        yield start
        driver.stop_session()


@pytest.fixture
def start_spark(driver):
    """Starts a session on a cluster, and fails the test if any shuffle bypassed the workers."""
    earlier = set(driver.shuffle_files())

    def start(cluster, conf=None, master=TWO_EXECUTORS):
        return driver.session(master, {"spark.executor.memory": "2g", **cluster.conf, **(conf or {})})

    yield start
    assert not set(driver.shuffle_files()) - earlier, "executors wrote shuffle files of their own"


@pytest.fixture
def spark(start_spark, shared_cluster):
    """Spark's default settings, the Java serializer among them, on the shared workers."""
    return start_spark(shared_cluster)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Shows the end of Spark's log with a failure."""
    report = yield
    if report.failed and (driver := getattr(item, "funcargs", {}).get("driver")):
        report.sections.append(("Spark's log", driver.log()[-6000:]))
    return report
