"""Shapes of data and of job other than the core six. The run that checks a job's rows is also its warm-up.

Jobs named `kryo-` or `java-` shuffle JVM objects with that serializer. The maps of `100k-partitions` write that many;
adaptive execution reads them with fewer tasks.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from bench import rig
from bench.model import Options, Result, Suite
from harness.rows import digest, events, fingerprint, keyed
from harness.spark import KRYO, from_jvm_pairs, jvm_spark, settings, to_jvm_pairs

MAPS = 8


@dataclass
class Job:
    """Both functions shuffle afresh on every call."""

    run: Callable[[SparkSession], object]
    digest: Callable[[SparkSession], str]


def sql_jobs(rows: Callable[[int], int]) -> dict[str, Job]:
    def generated(count: int, *columns: str, check: Callable[[DataFrame], str] = digest) -> Job:
        def query(spark: SparkSession) -> DataFrame:
            return spark.range(0, rows(count), 1, MAPS).selectExpr("id", *columns).repartition(200, "id")

        return Job(lambda spark: rig.drain(query(spark)), lambda spark: check(query(spark)))

    def single(spark: SparkSession) -> DataFrame:
        return events(spark, rows(8_000_000), MAPS).repartition(1)

    def spread(spark: SparkSession) -> str:
        with settings(spark, {"spark.sql.shuffle.partitions": "100000"}):
            return digest(events(spark, rows(2_000_000), MAPS).repartition("user"))

    def tiny(spark: SparkSession) -> str:
        return ",".join(digest(keyed(spark, 1000 + index, maps=2).repartition(4, "k")) for index in range(20))

    text = "concat(repeat(concat('GET /items/', id % 977, '?page=', id % 31, ' '), 40), sha2(string(id), 512)) AS text"
    kinds = ("id * {}", "CAST(id % 1000 + {} AS int)", "id / ({} + 1)", "string(id % 50 + {})")
    sparse = [f"IF(pmod(hash(id, {i}), 3) = 0, {kinds[i % 4].format(i)}, NULL) AS c{i}" for i in range(80)]
    nested = (
        "sequence(id, id + id % 8) AS list",
        "map('clicks', id % 100, 'views', id % 10000) AS counts",
        "named_struct('name', concat('user', id % 50000), 'tags', array(string(id % 7), string(id % 91))) AS owner",
    )
    return {
        "long-strings": generated(400_000, text),
        "wide-nullable": generated(400_000, *sparse, check=fingerprint),
        "nested": generated(1_500_000, *nested, check=fingerprint),
        "one-partition": Job(lambda spark: rig.drain(single(spark)), lambda spark: digest(single(spark))),
        "100k-partitions": Job(spread, spread),
        "twenty-tiny": Job(tiny, tiny),
    }


def python_job(count: int) -> Job:
    def grouped(spark: SparkSession) -> str:
        pairs = spark.sparkContext.range(count, numSlices=MAPS).map(lambda i: (i * 7919 % 100_003, f"value{i}"))
        sums = pairs.groupByKey(16).map(lambda group: group[0] * sum(int(value[5:]) for value in group[1]))
        return str(sums.sum())

    return Job(grouped, grouped)


def jvm_jobs(serializer: str, count: int) -> dict[str, Job]:
    def job(shuffle: Callable[[SparkSession, Any], Any], to_pairs: Callable[[Any], Any]) -> Job:
        def build(spark: SparkSession) -> Any:
            key = f"concat('key', pmod(xxhash64(id), {count // 20 + 1}))"
            return shuffle(spark, to_jvm_pairs(spark.range(0, count, 1, MAPS).selectExpr(key, "id")))

        return Job(lambda spark: build(spark).count(), lambda s: digest(from_jvm_pairs(s, to_pairs(build(s)))))

    return {
        f"{serializer}-partition": job(
            lambda spark, pairs: pairs.partitionBy(jvm_spark(spark).HashPartitioner(64)), lambda pairs: pairs
        ),
        # Numbering the keys in order puts their order into the digest.
        f"{serializer}-combine": job(
            lambda _, pairs: pairs.keys().distinct(16),
            lambda keys: keys.zipWithUniqueId().sortByKey(True, 2).keys().zipWithIndex(),
        ),
        f"{serializer}-sort": job(
            lambda _, pairs: pairs.sortByKey(True, 16), lambda pairs: pairs.keys().zipWithIndex()
        ),
    }


def run(system: str, options: Options) -> Iterator[Result]:
    rows = options.scaled
    by_default = sql_jobs(rows) | {"pyspark": python_job(rows(1_000_000))} | jvm_jobs("java", rows(1_000_000))
    for conf, jobs in (({}, by_default), (KRYO, jvm_jobs("kryo", rows(2_000_000)))):
        if names := list(filter(options.wants, jobs)):
            with rig.start(system, options, conf) as on:
                for name in names:
                    checked = jobs[name].digest(on.spark)
                    figures = on.measure(partial(jobs[name].run, on.spark), options.runs or 1, warm_ups=0)
                    yield Result(name, checked, figures)


SUITE = Suite(__doc__, run)
