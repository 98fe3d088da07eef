"""The six Spark SQL jobs on which Faro's speed goals are set. Changing one makes earlier figures incomparable."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bench.model import Options
from bench.rig import drain
from harness.rows import events, noise
from harness.spark import KRYO

CONF = {**KRYO, "spark.sql.autoBroadcastJoinThreshold": "-1", "spark.sql.files.maxPartitionBytes": "16m"}


@dataclass
class Workload:
    source: Callable[[SparkSession], DataFrame]
    shuffle: Callable[[DataFrame], DataFrame]
    has_floor: bool = True
    conf: dict[str, str] = field(default_factory=dict)

    def query(self, spark: SparkSession) -> DataFrame:
        return self.shuffle(self.source(spark))

    def run(self, spark: SparkSession) -> None:
        drain(self.query(spark))

    def run_without_exchange(self, spark: SparkSession) -> None:
        drain(self.source(spark))


def table(spark: SparkSession, options: Options, name: str) -> DataFrame:
    return spark.read.parquet(f"{options.tpch}/{name}.parquet")


def warm_up(spark: SparkSession, options: Options) -> None:
    drain(table(spark, options, "lineitem").repartition(100, "l_suppkey"))


def chosen(options: Options) -> dict[str, Workload]:
    def lineitem(spark: SparkSession) -> DataFrame:
        return table(spark, options, "lineitem")

    def joined(df: DataFrame) -> DataFrame:
        return df.join(table(df.sparkSession, options, "orders"), F.col("l_orderkey") == F.col("o_orderkey"))

    def skewed(df: DataFrame) -> DataFrame:
        hot = F.when(F.col("l_orderkey") % 5 < 3, 1).otherwise(F.col("l_partkey"))
        return df.withColumn("p_partkey", hot).join(table(df.sparkSession, options, "part"), "p_partkey")

    rows = options.scaled
    known = {
        "repartition": Workload(lineitem, lambda df: df.repartition(200, "l_partkey")),
        "narrow": Workload(lambda spark: events(spark, rows(40_000_000), 16), lambda df: df.repartition(1000, "user")),
        "noise": Workload(lambda spark: noise(spark, rows(10_000_000), 16), lambda df: df.repartition(400, "w0")),
        "tiny-blocks": Workload(
            lambda spark: events(spark, rows(10_000_000), 500), lambda df: df.repartition(2000, "user")
        ),
        "join": Workload(lineitem, joined, has_floor=False),
        "skew-join": Workload(
            lineitem,
            skewed,
            has_floor=False,
            conf={
                "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": "16m",
                "spark.sql.adaptive.advisoryPartitionSizeInBytes": "16m",
            },
        ),
    }
    return {name: work for name, work in known.items() if options.wants(name)}
