"""Spark's own ShuffleSuite passes in both stores, but for the cases that are listed here with their reasons."""

from xml.etree import ElementTree

import pytest

from harness.releases import NOTHING_MORE, dependency, release, to_run

SPARK = release("4.3")
CASES = 20

#: These reach for map output in Spark's own folders, and workers leave nothing there.
FAIL_ON_WORKERS = {
    "shuffle with different compression settings (SPARK-3426)": "expects the block manager to have files",
    "[SPARK-4085] rerun map stage if reduce stage cannot find its local shuffle file": "deletes a map's files",
    "cannot find its local shuffle file if no execution of the stage and rerun shuffle": "expects a map's files",
    "SPARK-36206: shuffle checksum detect disk corruption": "overwrites a byte of a map's data file",
}


def with_tests(spark):
    tests = dependency(spark.module("core"), f"<classifier>tests</classifier>{NOTHING_MORE}")
    return [*to_run(spark), tests, dependency("org.scalatest:scalatest_2.13:3.2.19")]


@pytest.mark.slow
def test_shuffle_suite(new_home, store, tmp_path):
    home = new_home(SPARK, 17, with_tests, "FaroShuffleSuite")
    conf = {"spark.master": "local", "spark.testing": "true", "spark.test.home": str(home.folder), **store.conf}
    with home.submit("FaroShuffleSuite", conf, str(tmp_path / "report")) as process:
        process.communicate(timeout=900)

    cases = ElementTree.parse(tmp_path / "report/TEST-FaroShuffleSuite.xml").findall("testcase")
    failed = {case.get("name"): outcome.get("message") for case in cases for outcome in case}
    assert failed.keys() == (FAIL_ON_WORKERS.keys() if store.servers else set()), "\n".join(map(str, failed.items()))
    assert f"goes to Faro's {'workers' if store.servers else 'local store'}" in home.log()
    assert len(cases) == CASES
