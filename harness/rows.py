"""Generated rows, and order-independent summaries that tell whether two frames hold the same ones."""

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

NOISE_ROW_BYTES = 96


def keyed(spark: SparkSession, rows: int, maps: int = 6) -> DataFrame:
    """A unique `id`, a key `k` that repeats and a short string `v`."""
    return spark.range(0, rows, 1, maps).selectExpr("id", "id % 9973 AS k", "concat('v', id * 31) AS v")


def noise(spark: SparkSession, rows: int, maps: int) -> DataFrame:
    """Rows of hashes, which no codec shrinks."""
    words = [F.xxhash64("id", F.lit(i)).alias(f"w{i}") for i in range(NOISE_ROW_BYTES // 8)]
    return spark.range(0, rows, 1, maps).select(*words)


def events(spark: SparkSession, rows: int, maps: int) -> DataFrame:
    """Narrow rows, like a click log's."""
    user = F.pmod(F.xxhash64("id"), F.lit(5_000_000)).alias("user")
    item = F.pmod(F.xxhash64("id", F.lit(1)), F.lit(50_000)).cast("int").alias("item")
    return spark.range(0, rows, 1, maps).select(user, item, (F.col("id") + 10**12).alias("at"))


class StagedJob:
    """A query whose map stages run when this object is made, and whose last stage runs in `digest`."""

    def __init__(self, df: DataFrame) -> None:
        # The optimizer moves nothing across an observation, so the hashes are taken after the last exchange.
        self._plan = df.observe("digest", *_summary(F.xxhash64(*df.columns)))._jdf.queryExecution()
        # Adaptive execution runs every exchange in order to settle the plan.
        self._last_stage = self._plan.toRdd()

    def digest(self) -> str:
        self._last_stage.count()
        summary = self._plan.observedMetrics().apply("digest")
        return f"{summary.get(0)}:{int(summary.get(1) or 0) % 2**64:016x}"


def digest(df: DataFrame) -> str:
    """Row count and hash of `df`. Quick, but it takes no maps and does not see which column a null is in."""
    return StagedJob(df).digest()


def fingerprint(df: DataFrame) -> str:
    """Like `digest`, for columns of every type, and exact about nulls."""
    text = F.to_json(F.struct(*df.columns), {"ignoreNullFields": "false"})
    return digest(df.observe("barrier", F.count("*")).select(text.alias("row")))


def _summary(hashes: Column) -> tuple[Column, Column]:
    return F.count("*").alias("rows"), F.sum(hashes.cast("decimal(38,0)")).alias("total")
