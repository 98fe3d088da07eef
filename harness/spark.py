"""Ways into a running session: its settings, what its UI reports, and the JVM's own RDDs."""

import contextlib
import gc
import json
import urllib.request
from collections.abc import Iterator, Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession

KRYO = {"spark.serializer": "org.apache.spark.serializer.KryoSerializer"}


@contextlib.contextmanager
def settings(spark: SparkSession, conf: Mapping[str, str]) -> Iterator[None]:
    for key, value in conf.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key in conf:
            spark.conf.unset(key)


def jvm_spark(spark: SparkSession) -> Any:
    """The JVM's `org.apache.spark` package."""
    jvm: Any = spark._jvm
    return jvm.org.apache.spark


def collect_garbage(spark: SparkSession) -> None:
    """Has the driver release the shuffles that nothing refers to."""
    gc.collect()
    jvm: Any = spark._jvm
    jvm.System.gc()


def ui(spark: SparkSession, path: str) -> Any:
    """The UI's answer for `path` under this application, once it has seen every event so far."""
    sc = spark.sparkContext
    sc._jsc.sc().listenerBus().waitUntilEmpty()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{sc.uiWebUrl}/api/v1/applications/{sc.applicationId}/{path}") as reply:
        return json.load(reply)


class Stages:
    """The stage attempts that begin after this object is made."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark
        self._last = max((stage["stageId"] for stage in ui(spark, "stages")), default=-1)

    def all(self) -> list[dict[str, Any]]:
        return [stage for stage in ui(self._spark, "stages") if stage["stageId"] > self._last]

    def total(self, metric: str) -> int:
        return sum(stage[metric] for stage in self.all())

    def tasks(self) -> list[dict[str, Any]]:
        paths = (f"stages/{stage['stageId']}/{stage['attemptId']}/taskList?length=100000" for stage in self.all())
        return [task for path in paths for task in ui(self._spark, path)]


def to_jvm_pairs(df: DataFrame) -> Any:
    """A JavaPairRDD of a (string, long) frame. Its types are erased, so `spark.serializer` does apply to it."""
    pairs = getattr(df._jdf, "as")(_pair_encoder(df.sparkSession)).javaRDD()
    return jvm_spark(df.sparkSession).api.java.JavaPairRDD.fromJavaRDD(pairs)


def from_jvm_pairs(spark: SparkSession, pairs: Any) -> DataFrame:
    return DataFrame(spark._jsparkSession.createDataset(pairs.rdd(), _pair_encoder(spark)).toDF(), spark)


def _pair_encoder(spark: SparkSession) -> Any:
    encoders = jvm_spark(spark).sql.Encoders
    return encoders.tuple(encoders.STRING(), encoders.LONG())
