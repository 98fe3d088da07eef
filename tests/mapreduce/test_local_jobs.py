"""Under the local runner, jobs of every shape give the output and the counters that they should."""

import pytest

from harness.hadoop import SIDE_BY_SIDE
from harness.proxy import Request
from harness.stations import KEEP_HIGHEST, SECONDARY_SORT, write_readings
from harness.waiting import until
from harness.words import BACKWARDS, COMBINER, COUNT, LITTLE_MEMORY, OLD_API_COUNT, REDUCERS, Words

SAME_AS_HADOOPS = (
    *("MAP_INPUT_RECORDS", "MAP_OUTPUT_RECORDS", "MAP_OUTPUT_BYTES", "COMBINE_INPUT_RECORDS", "COMBINE_OUTPUT_RECORDS"),
    *("SHUFFLED_MAPS", "FAILED_SHUFFLE", "MERGED_MAP_OUTPUTS"),
    *("REDUCE_INPUT_GROUPS", "REDUCE_INPUT_RECORDS", "REDUCE_OUTPUT_RECORDS"),
)


@pytest.mark.parametrize(
    "conf",
    [COUNT, COUNT | COMBINER, OLD_API_COUNT | {"mapred.combiner.class": OLD_API_COUNT["mapred.reducer.class"]}],
    ids=["new-api", "combiner", "old-api"],
)
def test_word_count_matches_hadoops_own_shuffle(hadoop, cluster, faro, words, conf):
    own, job = hadoop.submit(conf, words.folder), hadoop.submit(conf | faro | SIDE_BY_SIDE, words.folder)
    words.assert_counted_by(job)
    assert job.output() == own.output()

    counters, expected = job.counters(), own.counters()
    assert [counters.get(name) for name in SAME_AS_HADOOPS] == [expected.get(name) for name in SAME_AS_HADOOPS]
    assert counters["REDUCE_SHUFFLE_BYTES"] == counters["MAP_OUTPUT_MATERIALIZED_BYTES"]
    assert "SPILLED_RECORDS" not in counters
    assert sum(node.requests[Request.PUSH] for node in cluster.nodes) >= 2 * words.maps


def test_secondary_sort(hadoop, faro, tmp_path):
    expected = write_readings(tmp_path, maps=3, per_map=20_000)
    assert hadoop.submit(SECONDARY_SORT | faro, tmp_path).output() == expected


def test_a_combiner_gets_its_groups_in_order(hadoop, faro, tmp_path):
    expected = write_readings(tmp_path, maps=1, per_map=20_000)
    highest = [[line.split(" ")[0] for line in part] for part in expected]
    assert hadoop.submit(SECONDARY_SORT | KEEP_HIGHEST | faro, tmp_path).output() == highest


@pytest.mark.parametrize(("order", "where"), [({}, "natively"), (BACKWARDS, "in the JVM")], ids=["rust", "jvm"])
def test_input_larger_than_memory_loses_no_record(hadoop, faro, many_words, order, where):
    conf = {REDUCERS: "1", "mapreduce.map.output.compress": "true"}
    job = hadoop.submit(COUNT | faro | LITTLE_MEMORY | order | conf, many_words.folder)
    many_words.assert_counted_by(job, backwards=bool(order))
    counters = job.counters()
    assert counters["SPILLED_RECORDS"] >= counters["REDUCE_INPUT_RECORDS"] == many_words.total
    assert f"Sorting org.apache.hadoop.io.Text {where}" in job.log()
    assert not list(hadoop.home.glob("tmp/**/faro-spill*"))


def test_a_combiner_runs_again_whenever_its_memory_is_full(hadoop, faro, many_words):
    job = hadoop.submit(COUNT | COMBINER | faro | LITTLE_MEMORY, many_words.folder)
    many_words.assert_counted_by(job)
    counters = job.counters()
    assert counters["COMBINE_INPUT_RECORDS"] == many_words.total
    assert counters["COMBINE_OUTPUT_RECORDS"] == counters["REDUCE_INPUT_RECORDS"] > 0.9 * many_words.total


@pytest.mark.parametrize("conf", [{}, BACKWARDS | COMBINER], ids=["rust", "jvm"])
def test_records_larger_than_every_buffer_arrive_whole(hadoop, faro, tmp_path, conf):
    huge = "x" * 9_000_000
    (tmp_path / "words").write_text(f"y {huge} a\n{huge}\n")
    job = hadoop.submit(COUNT | faro | LITTLE_MEMORY | conf | {REDUCERS: "1"}, tmp_path)
    assert job.output() == [sorted(["a\t1", f"{huge}\t2", "y\t1"], reverse=bool(conf))]


@pytest.mark.parametrize("files", [0, 1], ids=["no-maps", "empty-map"])
@pytest.mark.parametrize("order", [{}, BACKWARDS], ids=["rust", "jvm"])
def test_reducers_with_no_input_write_nothing(hadoop, faro, tmp_path, files, order):
    for index in range(files):
        (tmp_path / f"empty{index}").touch()
    assert hadoop.submit(COUNT | COMBINER | faro | order, tmp_path).output() == [[], []]


def test_a_mapper_may_write_from_several_threads(hadoop, faro, words):
    threads = {
        "mapred.map.runner.class": "org.apache.hadoop.mapred.lib.MultithreadedMapRunner",
        "mapreduce.mapper.multithreadedmapper.threads": "4",
    }
    job = hadoop.submit(OLD_API_COUNT | faro | threads, words.folder)
    words.assert_counted_by(job)


@pytest.mark.slow
def test_each_of_1100_reducers_gets_its_records(hadoop, faro, tmp_path):
    words = Words(tmp_path, maps=2, words_per_map=30_000, vocabulary=50_000)
    job = hadoop.submit(COUNT | faro | SIDE_BY_SIDE | {REDUCERS: "1100"}, words.folder)
    words.assert_counted_by(job)
    assert sum(map(bool, job.output())) == 1100
    assert job.counters()["REDUCE_INPUT_RECORDS"] == job.counters()["MAP_OUTPUT_RECORDS"]


@pytest.mark.parametrize("on_yarn", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["local", "yarn"])
def test_terasort_validates(hadoop, cluster, faro, on_yarn):
    source, target = hadoop.new_folder(), hadoop.new_folder()
    checksum = hadoop.teragen(200_000, source)
    two_by_two = {"mapreduce.input.fileinputformat.split.maxsize": "10000000", REDUCERS: "2"}
    hadoop.terasort_tool("TeraSort", faro | two_by_two, source, target, on_yarn=on_yarn)
    assert hadoop.teravalidate(target) == checksum
    assert any(node.requests[Request.FETCH] for node in cluster.nodes)


@pytest.mark.parametrize("orders", [(), ("fail",)], ids=["success", "failure"])
def test_workers_free_the_data_when_the_job_ends(hadoop, cluster, faro, script, words, orders):
    script.order("r_000000_0", "hold", *orders)
    job = hadoop.submit(script.conf | faro, words.folder)
    script.await_arrival(job, "r_000000_0")
    until(cluster.data_files, "the workers to write the shuffle")
    script.release()
    assert job.succeeds() == (not orders)
    until(lambda: not cluster.data_files(), "the workers to delete the shuffle")
