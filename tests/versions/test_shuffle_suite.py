"""Spark's own ShuffleSuite passes in both stores, but for the cases that are listed here with their reasons."""

from xml.etree import ElementTree

import pytest

from harness.releases import NOTHING_MORE, dependency, release, to_run

SPARK = release("4.3")
CASES = 25

EXPECTED_FAILURES = {}
EXPECTED_FAILURES_ON_WORKERS = {}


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
    expected = EXPECTED_FAILURES | (EXPECTED_FAILURES_ON_WORKERS if store.servers else {})
    assert failed.keys() == expected.keys(), failed
    assert len(cases) == CASES
