"""A user's program: `job.py [--master URL] [--cluster WORKERS] [--submitted] [--second]`. It checks its own rows."""

import argparse

from pyspark.sql import SparkSession

ROWS, KEYS = 200_000, 997

parser = argparse.ArgumentParser()
parser.add_argument("--master")
parser.add_argument("--cluster")
parser.add_argument("--submitted", action="store_true", help="the command line has set Faro up")
parser.add_argument("--second", action="store_true", help="a session without Faro comes first")
arguments = parser.parse_args()

builder = SparkSession.builder.config("spark.ui.enabled", "false").config("spark.sql.shuffle.partitions", "5")
if arguments.master:
    builder = builder.master(arguments.master)
if arguments.second:
    builder.getOrCreate().stop()
if not arguments.submitted:
    import faro

    builder = faro.configure(builder, cluster=arguments.cluster)
# With no fallback, a job that has a cluster and succeeds has used it.
spark = builder.config("spark.faro.fallback", "false").getOrCreate()

rows = spark.range(0, ROWS, 1, 3).selectExpr(f"id % {KEYS} AS k", "concat('v', id) AS v").repartition(7, "v")
sums = rows.selectExpr("k", "cast(substr(v, 2) AS long) AS n").groupBy("k").sum("n").collect()
assert dict(sums) == {key: sum(range(key, ROWS, KEYS)) for key in range(KEYS)}

print("manager", spark.sparkContext.getConf().get("spark.shuffle.manager").rpartition(".")[2])
print("cluster", spark.conf.get("spark.faro.cluster", None))
print("driver", spark._jvm.System.getProperty("java.class.path"))
print("executors", spark.conf.get("spark.executor.extraClassPath"))
spark.stop()
