"""One jar serves Hadoop 3.3 to 3.5, as a distribution or as the shaded client."""

import pytest

from harness.hadoop import launch
from harness.proxy import Request
from harness.systems import ROOT
from harness.words import BACKWARDS, COMBINER, COUNT, LITTLE_MEMORY, OLD_API_COUNT, REDUCERS

pytestmark = pytest.mark.slow

JAVA_8 = str(ROOT / ".build/jdk-8/bin/java")


@pytest.mark.parametrize("version", ["client-3.3.0", "3.3.6", "3.4.1", "client-3.5.0"])
def test_both_sorts_and_both_apis_run_locally(faro, many_words, version):
    encrypted = {"mapreduce.job.encrypted-intermediate-data": "true"}
    with launch(version, java=JAVA_8 if version == "client-3.3.0" else "java") as hadoop:
        many_words.assert_counted_by(hadoop.submit(OLD_API_COUNT | faro | LITTLE_MEMORY, many_words.folder))
        conf = COUNT | COMBINER | BACKWARDS | faro | LITTLE_MEMORY | encrypted
        many_words.assert_counted_by(hadoop.submit(conf, many_words.folder), backwards=True)


@pytest.mark.parametrize("version", ["3.3.6", "3.4.1"])
def test_lost_maps_are_run_again_on_yarn(cluster, faro, words, version):
    trap = cluster.trap(lambda frame: frame.asks(Request.FETCH), lambda *_: cluster.replace())
    with launch(version) as hadoop:
        job = hadoop.submit(COUNT | faro | {REDUCERS: "1"}, words.folder, on_yarn=True)
        words.assert_counted_by(job)
        assert trap.victim()
        assert job.counters()["NUM_FAILED_MAPS"] == words.maps


def test_an_older_hadoop_is_refused_by_name(faro, words):
    with launch("client-3.2.2") as hadoop:
        job = hadoop.submit(COUNT | faro, words.folder)
        assert not job.succeeds()
        assert "Faro supports Hadoop 3.3 to 3.5, and this is Hadoop 3.2.2" in job.diagnostics()
