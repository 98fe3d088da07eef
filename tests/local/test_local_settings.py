"""The local store under Spark's settings for memory, security and serving. Each has a session of its own."""

import contextlib

import pytest

from harness.evidence import Evidence
from harness.outputs import fetches, map_outputs
from harness.rows import StagedJob, digest, keyed, noise
from harness.servers import LOOPBACK, MIB
from harness.spark import from_jvm_pairs, jvm_spark, to_jvm_pairs
from harness.waiting import until

#: Leaves tasks a few MiB between them.
TIGHT = {"spark.memory.fraction": "0.01", "spark.testing.memory": str(500 * MIB), "spark.buffer.pageSize": "64k"}
APART = {"spark.shuffle.readHostLocalDisk": "false"}


def hashes(spark):
    return spark.range(0, 60_000, 1, 1).selectExpr("concat(sha2(string(id), 512), sha2(string(-id), 512)) AS k", "id")


def rows(spark, partitions):
    source = noise(spark, 100_000, 1)
    return source, source.repartition(partitions, "w0")


def objects(spark, partitions):
    pairs = to_jvm_pairs(hashes(spark)).partitionBy(jvm_spark(spark).HashPartitioner(partitions))
    return hashes(spark), from_jvm_pairs(spark, pairs)


def combined(spark, partitions):
    return hashes(spark), from_jvm_pairs(spark, to_jvm_pairs(hashes(spark)).distinct(partitions))


@pytest.mark.parametrize(
    ("shuffle", "partitions", "choice"),
    [
        (rows, 20, "bypass writer: 20 partitions are within the bypass threshold of 20"),
        (rows, 21, "serialized writer: 21 partitions are over the bypass threshold of 20"),
        (objects, 20, "bypass writer"),
        (objects, 21, "sort writer: .* cannot be moved"),
        (combined, 3, "sort writer: it combines"),
    ],
    ids=["bypass", "serialized", "bypass-immovable", "sort-immovable", "sort-combine"],
)
def test_each_writer_is_chosen_and_spills_within_sparks_memory(driver, start_local, shuffle, partitions, choice):
    spark = start_local({**TIGHT, "spark.shuffle.sort.bypassMergeThreshold": " 20"}, master="local[1]")
    seen = Evidence(driver, spark)
    source, shuffled = shuffle(spark, partitions)
    assert digest(shuffled) == digest(source)

    assert seen.lines(f"stays on local disks .*cluster is not set.*, through the {choice}")
    (maps,) = (stage for stage in seen.all() if stage["shuffleWriteBytes"])
    assert 0 < maps["diskBytesSpilled"] <= min(maps["shuffleWriteBytes"], 1.1 * maps["memoryBytesSpilled"])
    assert maps["peakExecutionMemory"] > 0


@pytest.mark.parametrize("encrypted", ["true", pytest.param("false", marks=pytest.mark.slow)])
def test_io_encryption_hides_the_rows(driver, start_local, encrypted):
    spark = start_local({**TIGHT, "spark.io.encryption.enabled": encrypted}, master="local[1]")
    seen = Evidence(driver, spark)
    source = spark.range(0, 200_000, 1, 1).selectExpr("unhex(sha2(string(id), 512)) AS secret")
    job = StagedJob(source.repartition(3))
    (output,) = map_outputs(driver, seen)
    assert seen.lines("stays on local disks")
    assert seen.total("diskBytesSpilled") > 0
    data = output.data.read_bytes()
    assert any(bytes(row.secret) in data for row in source.take(20)) == (encrypted == "false")
    assert job.digest() == digest(source)


def test_spark_keeps_the_shuffle_when_it_is_to_push(driver, start_local):
    spark = start_local({"spark.shuffle.push.enabled": "true"}, master="local[1]")
    source, seen = keyed(spark, 1000, 1), Evidence(driver, spark)
    job = StagedJob(source.repartition(1, "k"))
    assert map_outputs(driver, seen)[0].data.read_bytes().startswith(b"LZ4Block")
    assert job.digest() == digest(source)
    assert "Spark's own shuffle serves shuffle 0: spark.shuffle.push.enabled is set" in seen.log()


@pytest.mark.slow
def test_executors_on_one_host_read_each_others_files(driver, start_local):
    # Only `local-cluster` has it off by default.
    spark = start_local({"spark.shuffle.readHostLocalDisk": "true"})
    source, seen = noise(spark, 400_000, 4), Evidence(driver, spark)
    job = StagedJob(source.repartition(20, "w0"))
    assert len({output.executor for output in map_outputs(driver, seen)}) == 2
    assert job.digest() == digest(source)
    assert seen.total("shuffleLocalBytesRead") == seen.total("shuffleWriteBytes")
    assert len(fetches(seen.log())) <= 2, "Spark's fetcher is needed only to learn the other's folders"


@pytest.mark.slow
@pytest.mark.parametrize(
    "conf",
    [
        {"spark.shuffle.useOldFetchProtocol": "true"},
        {"spark.network.maxRemoteBlockSizeFetchToMem": "1k", "spark.reducer.maxBlocksInFlightPerAddress": "1"},
        {"spark.io.encryption.enabled": "true", "spark.authenticate": "true", "spark.authenticate.secret": "test"},
    ],
    ids=["old-protocol", "to-disk", "encrypted"],
)
def test_other_executors_output_is_fetched_under(driver, start_local, conf):
    spark = start_local(APART | conf)
    source, seen = noise(spark, 200_000, 6), Evidence(driver, spark)
    assert digest(source.repartition(7, "w0")) == digest(source)
    assert seen.lines("stays on local disks")
    assert seen.total("shuffleRemoteBytesRead") > 0
    assert (seen.total("shuffleRemoteBytesReadToDisk") > 0) == ("spark.network.maxRemoteBlockSizeFetchToMem" in conf)
    seen.assert_nothing_redone(6)


@pytest.mark.slow
def test_decommissioned_executor_hands_its_output_on(driver, start_local):
    keys = ("decommission", "storage.decommission", "storage.decommission.shuffleBlocks")
    spark = start_local(APART | {f"spark.{key}.enabled": "true" for key in keys})
    source, seen = noise(spark, 20_000, 6), Evidence(driver, spark)
    job = StagedJob(source.repartition(5, "w0"))
    leaving = map_outputs(driver, seen)[0]

    backend = spark.sparkContext._jsc.sc().schedulerBackend()
    why = jvm_spark(spark).scheduler.ExecutorDecommissionInfo("a test", spark._jvm.scala.Option.empty())
    assert backend.decommissionExecutor(leaving.executor, why, True, False)
    until(lambda: not leaving.data.exists(), "the executor to leave with its files", within_s=60)
    assert job.digest() == digest(source)
    seen.assert_nothing_redone(6)


@contextlib.contextmanager
def shuffle_service(spark):
    """Spark's external shuffle service, on loopback in the driver's JVM. Yields its port and its meter of bytes."""
    package = jvm_spark(spark)
    provider = package.network.util.MapConfigProvider(spark._jvm.java.util.HashMap())
    conf = package.network.util.TransportConf("shuffle", provider)
    handler = package.network.shuffle.ExternalBlockHandler(conf, None)
    server = package.network.TransportContext(conf, handler).createServer(
        LOOPBACK.address, 0, spark._jvm.java.util.ArrayList()
    )
    try:
        yield server.getPort(), handler.getAllMetrics().getMetrics().get("blockTransferRateBytes")
    finally:
        server.close()


@pytest.mark.slow
def test_external_service_serves_the_output_of_dead_executors(driver, start_local):
    with shuffle_service(start_local(master="local[1]")) as (port, served):
        spark = start_local(APART | {"spark.shuffle.service.enabled": "true", "spark.shuffle.service.port": str(port)})
        source, seen = noise(spark, 20_000, 6), Evidence(driver, spark)
        job = StagedJob(source.repartition(5, "w0"))
        writers = {output.executor for output in map_outputs(driver, seen)}
        for executor in driver.executors():
            executor.kill()
        backend = spark.sparkContext._jsc.sc().schedulerBackend()
        until(lambda: not any(backend.isExecutorActive(writer) for writer in writers), "Spark to miss them")

        assert job.digest() == digest(source)
        seen.assert_nothing_redone(6)
        assert served.getCount() >= seen.total("shuffleRemoteBytesRead") == seen.total("shuffleWriteBytes")
        driver.stop_session()
