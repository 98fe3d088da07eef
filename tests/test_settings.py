"""Spark settings: a bad one is refused by name, and without a cluster the local store serves."""

import re

import pytest

from harness.rows import digest, keyed
from harness.systems import FARO_MANAGER


@pytest.mark.parametrize(
    ("conf", "named"),
    [
        ({"spark.faro.replcas": "2"}, "spark.faro.replcas"),
        ({"spark.faro.cluster": "127.0.0.1:seven,127.0.0.1:eight"}, "127.0.0.1:seven"),
        ({"spark.faro.replicas": "4"}, "spark.faro.replicas"),
        ({"spark.faro.replicas": "two"}, "spark.faro.replicas"),
        ({"spark.faro.credentials": "/no/such.toml"}, "spark.faro.credentials /no/such.toml: No such file"),
        ({"spark.shuffle.push.enabled": "true"}, "spark.shuffle.push.enabled"),
    ],
    ids=["misspelt", "address", "too-few-workers", "not-a-number", "no-credentials", "push"],
)
def test_bad_setting_is_refused_by_name(start_spark, shared_cluster, conf, named):
    with pytest.raises(Exception, match=re.escape(named)):
        digest(keyed(start_spark(shared_cluster, conf, master="local[1]"), 100).repartition(2, "k"))


def test_without_a_cluster_executors_keep_the_shuffle(driver):
    earlier = set(driver.shuffle_files())
    spark = driver.session("local[2]", {"spark.shuffle.manager": FARO_MANAGER})
    source = keyed(spark, 10_000, maps=3)
    assert digest(source.repartition(5, "k")) == digest(source)
    assert len(set(driver.shuffle_files()) - earlier) == 3
