"""Damaged or lost files are recomputed, and a map that fails or is killed leaves nothing."""

import os
import re
import resource

import pytest

from harness.evidence import Evidence
from harness.outputs import MapOutput, map_outputs, unfinished
from harness.rows import NOISE_ROW_BYTES, StagedJob, digest, noise
from harness.servers import MIB
from harness.waiting import Background, until

IMPATIENT = {"spark.shuffle.io.connectionTimeout": "3s", "spark.locality.wait": "0"}
FETCH_FAILED = re.compile(r"FetchFailed\(BlockManagerId\((\w+), .*?mapIndex=(\d+), mapId=(\d+),")


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def flip(path):
    content = bytearray(path.read_bytes())
    # In an index of four partitions, this is the low byte of the middle offset.
    content[23 if path.suffix == ".index" else len(content) * 3 // 8] ^= 0x10
    path.write_bytes(content)


def hide_first_partition(index):
    content = bytearray(index.read_bytes())
    content[8:16] = bytes(8)
    index.write_bytes(content)


def fetch_failures(seen):
    """The tasks that failed to fetch, each with the executor, the map and the attempt that it named."""
    found = ((task, FETCH_FAILED.search(task.get("errorMessage", ""))) for task in seen.tasks())
    return [(task, named[1], int(named[2]), int(named[3])) for task, named in found if named]


@pytest.mark.parametrize("file", ["data", "index"])
@pytest.mark.parametrize("harm", [cut, pytest.param(flip, marks=pytest.mark.every_spark), os.remove])
def test_harmed_file_is_named_and_recomputed(driver, spark, seen, file, harm):
    source = noise(spark, 8000, 4)
    job = StagedJob(source.repartition(4, "w0"))
    victim = map_outputs(driver, seen)[2]
    harm(getattr(victim, file))

    assert job.digest() == digest(source)
    assert seen.stage_retries() == 1
    failures = fetch_failures(seen)
    assert failures
    for task, executor, map_index, attempt in failures:
        assert executor == victim.executor
        # An executor that cannot serve one file fails the whole request, of which Spark names the first block.
        if harm is flip or task["executorId"] == victim.executor:
            assert (map_index, attempt) == (victim.map, victim.attempt)
            assert f"of map 2 (attempt {victim.attempt}) is lost" in task["errorMessage"]
        if (harm, file) == (flip, "data"):
            assert "Spark's checksum shows that it was damaged on disk" in task["errorMessage"]


@pytest.mark.slow
@pytest.mark.parametrize(("file", "harm"), [("data", flip), ("index", flip), ("index", hide_first_partition)])
def test_rerun_replaces_damaged_files_of_its_own_name(driver, start_local, file, harm):
    """Under the old protocol, as on Spark 2.4, a map's attempts share a name, and Spark's commit keeps the first."""
    spark = start_local({"spark.shuffle.useOldFetchProtocol": "true"}, master="local[1]")
    source, seen = noise(spark, 8000, 1), Evidence(driver, spark)
    earlier = set(driver.shuffle_files())
    job = StagedJob(source.repartition(4, "w0"))
    (data,) = set(driver.shuffle_files()) - earlier
    harm(getattr(MapOutput(0, 0, "driver", data), file))

    assert job.digest() == digest(source)
    assert seen.stage_retries() == 1


@pytest.mark.parametrize("mib", [20, pytest.param(300, marks=pytest.mark.slow)], ids=["committing", "spilling"])
def test_full_disk_fails_the_task_by_name_and_leaves_nothing(driver, spark, mib):
    earlier, executors = set(driver.shuffle_files()), driver.executors()
    before = executors[0].rlimit(resource.RLIMIT_FSIZE)
    try:
        for executor in executors:
            executor.rlimit(resource.RLIMIT_FSIZE, (8 * MIB, before[1]))
        with pytest.raises(Exception, match=r"shuffle \d+: cannot write map output in /\S+: File too large"):
            digest(noise(spark, mib * MIB // NOISE_ROW_BYTES, 1).repartition(4, "w0"))
    finally:
        for executor in executors:
            executor.rlimit(resource.RLIMIT_FSIZE, before)
    assert not unfinished(driver)
    assert set(driver.shuffle_files()) <= earlier


def test_killed_map_leaves_nothing(driver, spark):
    earlier = set(driver.shuffle_files())
    endless = noise(spark, 10**10, 1).repartition(4, "w0")
    job = Background(spark, lambda: digest(endless), interrupt=True)
    until(lambda: len(unfinished(driver)) == 2, "a temporary file and a spill")
    job.cancel()
    with pytest.raises(Exception, match="cancel"):
        job.result()
    until(lambda: not unfinished(driver), "both to go")
    assert set(driver.shuffle_files()) <= earlier


@pytest.mark.slow
def test_dead_executor_is_named_and_its_output_recomputed(driver, start_local):
    spark = start_local({"spark.shuffle.readHostLocalDisk": "false", "spark.shuffle.io.maxRetries": "0", **IMPATIENT})
    source, seen = noise(spark, 8000, 4), Evidence(driver, spark)
    job = StagedJob(source.repartition(4, "w0"))
    victim = map_outputs(driver, seen)[0].executor
    doomed = next(process for process in driver.executors() if executor_id(process) == victim)
    # Frozen until a reader has failed, since Spark would drop a dead executor's output before any could.
    doomed.suspend()
    try:
        reading = Background(spark, job.digest)
        failures = until(lambda: fetch_failures(seen), "a fetch to fail")
    finally:
        doomed.kill()
    assert reading.result() == digest(source)
    assert {executor for _, executor, _, _ in failures} == {victim}
    assert seen.maps_run() > 4
    driver.stop_session()


def executor_id(process):
    arguments = process.cmdline()
    return arguments[arguments.index("--executor-id") + 1]
