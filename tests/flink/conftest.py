"""Real Flink clusters on real workers. Tests that take `version` run on each, and share its client and clusters."""

import contextlib

import pytest

from harness import flink, nodes
from harness.gates import Gate

PLANNING = {
    "execution.batch.adaptive.auto-parallelism.max-parallelism": 16,
    "execution.batch.adaptive.auto-parallelism.avg-data-volume-per-task": "1m",
}
SHARED = PLANNING | {
    "taskmanager.numberOfTaskSlots": 2,
    # So that a killed TaskManager is soon missed. A busy one has the usual 50 s.
    "heartbeat.interval": "300ms",
}


@pytest.fixture(scope="session", params=flink.VERSIONS)
def version(request):
    return request.param


@pytest.fixture(scope="session")
def client(version):
    with flink.submitter(version) as client:
        yield client


@pytest.fixture(scope="session")
def own(version):
    """A cluster with Flink's own shuffle, whose rows are the right ones."""
    settings = {"taskmanager.numberOfTaskSlots": 4, "taskmanager.network.sort-shuffle.min-buffers": 32}
    with flink.cluster(version, PLANNING | settings) as own:
        yield own


@pytest.fixture(scope="session")
def addresses():
    with nodes.cluster() as workers:
        yield workers


@pytest.fixture
def workers(addresses):
    """Three healthy workers, which a test may harm."""
    yield addresses
    addresses.disarm()
    for node in addresses.nodes:
        if not node.up:
            node.replace()


def settings_for(workers):
    return flink.faro_settings(node.address for node in workers.nodes) | SHARED


@pytest.fixture(scope="session")
def shared(version, addresses):
    with flink.cluster(version, settings_for(addresses), task_managers=2) as cluster:
        yield cluster


@pytest.fixture
def faro(shared, workers):
    """A cluster of two TaskManagers with two slots each. The test fails if a result went to Flink's own files."""
    while sum(process.is_alive() for process in shared.task_managers) < 2:
        shared.start_task_manager()
    shared.await_ready()
    workers.await_master()
    yield shared
    for job in shared.get("jobs")["jobs"]:
        if job["status"] == "RUNNING":
            flink.Job(shared, job["id"]).cancel()
    assert "Sort-merge partition" not in shared.log()


@pytest.fixture
def start_flink(version, workers):
    """Starts a cluster on the workers that is this test's alone."""
    with contextlib.ExitStack() as clusters:

        def start(settings=None, **options):
            return clusters.enter_context(flink.cluster(version, settings_for(workers) | (settings or {}), **options))

        yield start


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()


@pytest.fixture(scope="session")
def right_rows(client, own):
    """The digest of the job `staged` on 40,000 rows."""
    return client.submit(own, "staged", rows=40_000).digest()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Shows Flink's last warnings with a failure."""
    report = yield
    if report.failed and (cluster := getattr(item, "funcargs", {}).get("faro")):
        lines = [line for line in cluster.log().splitlines() if " WARN " in line or " ERROR " in line]
        report.sections.append(("Flink's warnings", "\n".join(lines[-30:])))
    return report
