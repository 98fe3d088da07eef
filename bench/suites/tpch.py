"""The 22 queries of TPC-H under Spark's default SQL settings, timed until the driver has the answer.

Two queries warm the JVMs up; then each is timed once. With `--runs`, each also has a warm-up of its own. These are not
official TPC-H results.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from pyspark.sql import Row, SparkSession

from bench import rig, workloads
from bench.model import Options, Result, Suite

TABLES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")


def queries() -> dict[str, str]:
    statements = Path(__file__).with_suffix(".sql").read_text().split(";")[:-1]
    return {f"q{number}": text for number, text in enumerate(statements, 1)}


def register_tables(spark: SparkSession, options: Options) -> None:
    for name in TABLES:
        workloads.table(spark, options, name).createOrReplaceTempView(name)


def measure(on: rig.Rig, name: str, runs: int, warm_ups: int) -> tuple[Result, list[Row]]:
    """Times one query, and returns its answer too."""
    text = queries()[name]
    answers: list[list[Row]] = []
    figures = on.measure(lambda: answers.append(on.spark.sql(text).collect()), runs, warm_ups)
    # Sorted, because rows that tie in an ORDER BY may come in any order.
    digests = {hashlib.sha256(repr(sorted(answer)).encode()).hexdigest()[:16] for answer in answers}
    return Result(name, f"{len(answers[0])}:{'|'.join(sorted(digests))}", figures), answers[0]


def run(system: str, options: Options) -> Iterator[Result]:
    with rig.start(system, options, {}) as on:
        register_tables(on.spark, options)
        for name in ("q1", "q3"):
            on.spark.sql(queries()[name]).collect()
        for name in filter(options.wants, queries()):
            yield measure(on, name, options.runs or 1, warm_ups=1 if options.runs else 0)[0]


SUITE = Suite(__doc__, run)
