"""Jobs give the rows that Flink's own shuffle gives, and the scheduler sees the same bytes."""

import pytest

from harness import flink_tpch
from harness.flink import UNDECIDED
from harness.proxy import Request
from harness.waiting import until

ROWS = 30_000


@pytest.fixture
def both(client, own, faro):
    """Runs a job under both shuffles, checks that its rows are equal, and returns both runs."""

    def run(job, settings=None, **arguments):
        ours, theirs = (client.submit(cluster, job, settings, **arguments) for cluster in (faro, own))
        assert ours.digest() == theirs.digest()
        return ours, theirs

    return run


def shuffles(job):
    return job.cluster.log().count(f"of job {job.id} is Faro's shuffle")


def bytes_written(job, name):
    return [task["metrics"]["write-bytes"] for task in job.tasks(name)]


@pytest.mark.parametrize("scheduler", ["AdaptiveBatch", pytest.param("Default", marks=pytest.mark.slow)])
def test_every_kind_of_edge(both, scheduler):
    job, _ = both("edges", {"jobmanager.scheduler": scheduler}, rows=ROWS)

    rows = {name.removesuffix(".rows"): count for name, count in job.digest().items() if name.endswith(".rows")}
    plain = dict.fromkeys(["hash", "range", "rebalance", "forward", "widen", "narrow", "global"], ROWS)
    assert rows == plain | {"broadcast": 3 * ROWS, "union": 2 * ROWS, "empty": 0, "watermarks": ROWS + 2}
    assert shuffles(job) >= len(rows)


def test_the_adaptive_scheduler_sees_the_same_bytes_and_makes_the_same_plan(both):
    ours, theirs = both("staged", UNDECIDED, rows=40_000)

    assert bytes_written(ours, "produce") == bytes_written(theirs, "produce")
    assert sum(bytes_written(ours, "produce")) > 40_000 * 100
    consumed = [[task["metrics"]["read-records"] for task in job.tasks("consume")] for job in (ours, theirs)]
    assert consumed[0] == consumed[1]
    assert 1 < len(consumed[0]) < 16


def test_records_larger_than_a_buffer_a_page_and_a_block(both):
    job, _ = both("large", {"parallelism.default": 2}, rows=8)
    assert (job.digest()["rebalance.rows"], job.digest()["broadcast.rows"]) == (8, 16)


def test_a_streaming_job_runs_on_flinks_own_shuffle(client, faro, right_rows):
    streaming = {"execution.runtime-mode": "STREAMING", "execution.checkpointing.interval": "100ms"}
    job = client.submit(faro, "staged", streaming, rows=40_000)
    assert job.digest() == right_rows
    assert not shuffles(job)


@pytest.mark.slow
def test_hybrid_and_cached_results_stay_with_flinks_own_shuffle(client, start_flink, right_rows):
    mode = {"execution.batch-shuffle-mode": "ALL_EXCHANGES_HYBRID_FULL"}
    cluster = start_flink(mode | {"taskmanager.network.sort-shuffle.min-buffers": 32})

    hybrid = client.submit(cluster, "sourced", mode, rows=40_000)
    assert hybrid.digest() == right_rows
    assert hybrid.tasks("Sequence Source")
    assert not shuffles(hybrid)

    second = client.submit(cluster, "cached", {"parallelism.default": 2, "execution.attached": True}, rows=ROWS)
    assert second.digest()["second.rows"] == ROWS
    assert not second.tasks("Sequence Source"), "the cache was not used"
    assert shuffles(second)


@pytest.mark.slow
@pytest.mark.parametrize("job", ["tuples", "reduce", "text"])
def test_records_of_each_shape_in_many_blocks(both, job):
    both(job, rows=1_000_000)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["BATCH", "PIPELINED"])
def test_dataset_api_with_range_partitioning_an_iteration_and_producers_that_finish_late(version, both, mode):
    if version != "1.20":
        pytest.skip("Flink 2 has no DataSet API")
    job, _ = both("dataset", {"parallelism.default": 2}, rows=ROWS, mode=mode)
    assert job.digest()["join.rows"] == ROWS
    assert shuffles(job)


@pytest.mark.slow
def test_a_skewed_join_that_the_scheduler_may_split_or_broadcast(both):
    text = """SELECT a.k, a.v, b.w FROM (SELECT IF(MOD(f0, 10) = 0, MOD(f0, 1000), 7) AS k, f0 AS v FROM numbers) a
              JOIN (SELECT f0 AS k, CONCAT('the number ', CAST(f0 AS STRING)) AS w FROM numbers WHERE f0 < 1000) b
              ON a.k = b.k"""
    small = {
        "table.optimizer.skewed-join-optimization.strategy": "forced",
        "table.optimizer.skewed-join-optimization.skewed-threshold": "100k",
    }
    for threshold in (-1, 1 << 20):
        settings = UNDECIDED | small | {"table.optimizer.join.broadcast-threshold": threshold}
        job, _ = both("sql", settings, rows=300_000, text=text)
        assert job.digest()["sql.rows"] == 300_000


@pytest.fixture(scope="session")
def tpch(tmp_path_factory):
    return flink_tpch.tables(tmp_path_factory.mktemp("tpch"), scale=0.02)


@pytest.mark.parametrize(
    "query", [pytest.param(name, marks=[] if name == "q10" else pytest.mark.slow) for name in flink_tpch.queries()]
)
def test_tpch(both, tpch, query):
    job, _ = both("sql", {"parallelism.default": 2}, text=f"{tpch};{flink_tpch.queries()[query]}")
    assert job.digest()["sql.rows"] > 0
    assert shuffles(job)


@pytest.mark.slow
def test_speculation_reads_only_the_attempt_that_won(client, start_flink, own, gate, workers):
    cluster = start_flink(
        {
            "execution.batch.speculative.enabled": True,
            # All TaskManagers here are on one node.
            "execution.batch.speculative.block-slow-node-duration": "0s",
            "slow-task-detector.check-interval": "200ms",
            "slow-task-detector.execution-time.baseline-lower-bound": "3s",
            "taskmanager.numberOfTaskSlots": 4,
        }
    )
    want = client.submit(own, "staged", rows=400_000).digest()
    # Field 3 of a push is its map, and field 4 its attempt.
    pushers = set()
    workers.trap(
        lambda frame: frame.asks(Request.PUSH) and pushers.add((frame.fields.get(3), frame.fields.get(4))), None
    )
    job = client.submit(cluster, "staged", rows=400_000, straggle=gate.folder)

    until(gate.arrivals, "the straggler to stop")
    assert job.digest() == want
    assert job.attempts("produce")[0] == 2
    assert not job.failures()
    # The first map of the exchange before it is the source.
    assert sum(index is None for index, _ in pushers) >= 3, "the loser pushed nothing"
