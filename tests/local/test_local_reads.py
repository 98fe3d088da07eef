"""What is on disk, how it is fetched, and what Spark is told of both."""

import zlib

import pytest

from harness.outputs import fetches, longs, map_outputs
from harness.rows import StagedJob, digest, keyed, noise
from harness.spark import collect_garbage, settings
from harness.waiting import until


@pytest.mark.every_spark
def test_metrics_tell_each_executors_own_bytes_from_the_others(driver, spark, seen):
    source = noise(spark, 20_000, 6)
    job = StagedJob(source.repartition(5, "w0"))
    outputs = map_outputs(driver, seen)
    assert job.digest() == digest(source)

    assert seen.total("shuffleWriteBytes") == sum(output.data.stat().st_size for output in outputs)
    assert seen.total("diskBytesSpilled") == 0
    readers = [task for task in seen.tasks() if task["taskMetrics"]["shuffleReadMetrics"]["recordsRead"]]
    assert len(readers) == 5
    for task in readers:
        sizes = {True: 0, False: 0}
        for output in outputs:
            sizes[output.executor == task["executorId"]] += len(output.partitions()[task["index"]])
        read = task["taskMetrics"]["shuffleReadMetrics"]
        assert (read["localBytesRead"], read["remoteBytesRead"]) == (sizes[True], sizes[False])
        assert read["localBlocksFetched"] + read["remoteBlocksFetched"] == 6
    assert min(seen.total("shuffleLocalBytesRead"), seen.total("shuffleRemoteBytesRead")) > 0


@pytest.mark.every_spark
def test_files_have_sparks_checksums_and_go_with_their_shuffle(driver, spark, seen):
    job = StagedJob(keyed(spark, 30, 3).repartition(20, "k"))
    outputs = map_outputs(driver, seen)
    assert len(outputs) == 3
    for output in outputs:
        sums = longs(output.beside("checksum.ADLER32"))
        assert sums == [zlib.adler32(partition) for partition in output.partitions()]
    files = [path for output in outputs for path in (output.data, output.index, output.beside("checksum.ADLER32"))]
    del job

    def are_gone():
        collect_garbage(spark)
        return not any(path.exists() for path in files)

    until(are_gone, "the files to be deleted")


def test_neighbouring_partitions_are_fetched_as_one_batch(spark, seen):
    source = noise(spark, 20_000, 6)
    with settings(spark, {"spark.sql.shuffle.partitions": "50"}):
        assert digest(source.repartition("w0")) == digest(source)
    assert seen.total("shuffleRemoteBlocksFetched") >= 50
    assert 0 < max(fetches(seen.log())) < 6


@pytest.mark.every_spark
def test_tiny_blocks_are_fetched_ahead_and_counted_once(spark, seen):
    source = keyed(spark, 20_000, 8)
    assert digest(source.repartition(200, "k")) == digest(source)
    assert 0 < len(fetches(seen.log())) < 50
    assert seen.total("shuffleReadBytes") == seen.total("shuffleWriteBytes")
