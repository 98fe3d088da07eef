"""Fixtures for real Hadoop and real workers. One JVM, with one mini-cluster, serves all tests of the newest Hadoop."""

import pytest

from harness import nodes
from harness.hadoop import faro_settings, launch
from harness.words import Script, Words


@pytest.fixture(scope="session")
def hadoop():
    with launch() as hadoop:
        yield hadoop


@pytest.fixture
def cluster():
    """Three new workers, which put what they get on their disks at once."""
    with nodes.cluster() as cluster:
        cluster.replace(*nodes.FLUSH_AT_ONCE)
        yield cluster


@pytest.fixture
def faro(cluster):
    """The settings that send a job's shuffle to those workers."""
    return faro_settings(node.address for node in cluster.nodes)


@pytest.fixture
def script(tmp_path_factory):
    script = Script(tmp_path_factory.mktemp("script"))
    yield script
    script.release()


@pytest.fixture(scope="session")
def words(tmp_path_factory):
    """Little input, for two maps."""
    return Words(tmp_path_factory.mktemp("words"), maps=2, words_per_map=20_000, vocabulary=3000)


@pytest.fixture(scope="session")
def many_words(tmp_path_factory):
    """Several times what a sorter holds under `LITTLE_MEMORY`."""
    return Words(tmp_path_factory.mktemp("words"), maps=3, words_per_map=150_000, vocabulary=100_000)
