"""On a YARN mini-cluster, where every task is a JVM and the application master runs Faro's master."""

import contextlib
from concurrent.futures import ThreadPoolExecutor, wait

import psutil
import pytest

from harness.hadoop import AM_OPTIONS, CONSUMER
from harness.proxy import Request
from harness.servers import peak_mib
from harness.stations import SECONDARY_SORT, write_readings
from harness.waiting import until
from harness.words import COMBINER, COUNT, REDUCERS, Words

ONE_REDUCER = {REDUCERS: "1"}


def await_event(job, attempt, status):
    job.reaches(lambda: (attempt, status) in job.events(), f"the event that {attempt} has {status}")


def test_a_job_survives_a_failed_attempt_a_killed_worker_and_then_the_loss_of_all_copies(
    hadoop, cluster, faro, script, words
):
    script.order("m_000000_0", "poison", "fail")
    script.order("r_000000_0", "hold")
    killed = cluster.trap(lambda frame: frame.asks(Request.PUSH), lambda node, _: node.stop())
    lost = cluster.trap(lambda frame: frame.asks(Request.FETCH), lambda *_: cluster.replace("--flush-after", "100ms"))
    uber = {"mapreduce.job.ubertask.enable": "true"}
    job = hadoop.submit(script.conf | faro | ONE_REDUCER | uber, words.folder, on_yarn=True)
    script.await_arrival(job, "r_000000_0")
    until(cluster.data_files, "the workers to write the shuffle")
    script.release()

    words.assert_counted_by(job)
    assert killed.victim()
    assert lost.victim()
    assert script.arrivals() == {"m_000000_0", "m_000000_1", "m_000000_2", "m_000001_0", "m_000001_1", "r_000000_0"}
    counters = job.counters()
    assert (counters["FAILED_SHUFFLE"], counters["SHUFFLED_MAPS"]) == (2, 2)
    assert counters["MAP_OUTPUT_RECORDS"] == counters["REDUCE_INPUT_RECORDS"] == words.total
    assert "Could not find output size" not in job.log()
    until(lambda: not cluster.data_files(), "the workers to delete the shuffle")


@pytest.mark.slow
def test_word_count_with_a_killed_worker_runs_no_task_twice(hadoop, cluster, faro, words):
    trap = cluster.trap(lambda frame: frame.asks(Request.FETCH), lambda node, _: node.stop())
    job = hadoop.submit(COUNT | COMBINER | faro, words.folder, on_yarn=True)
    words.assert_counted_by(job)
    assert not trap.victim().up
    assert [status for _, status in job.events()] == ["SUCCEEDED"] * 4


@pytest.mark.slow
def test_a_loss_under_more_reducers_than_can_run_reruns_each_map_once(hadoop, cluster, faro, script, words):
    """Hadoop reruns a map only when half of the reducers that are shuffling report it, and must make room for it."""
    lost = cluster.trap(lambda frame: frame.asks(Request.FETCH), lambda *_: cluster.replace())
    job = hadoop.submit(script.conf | faro | {REDUCERS: "9"}, words.folder, on_yarn=True)
    words.assert_counted_by(job)
    assert lost.victim()
    maps = {attempt for attempt in script.arrivals() if attempt.startswith("m_")}
    assert maps == {"m_000000_0", "m_000000_1", "m_000001_0", "m_000001_1"}


@pytest.mark.slow
def test_a_reducer_that_finds_its_input_lost_twice_makes_way_for_another(hadoop, cluster, faro, script, tmp_path):
    words = Words(tmp_path, maps=1, words_per_map=1000, vocabulary=100)
    cluster.trap(lambda frame: frame.asks(Request.FETCH), lambda *_: cluster.replace())
    cluster.trap(lambda frame: frame.asks(Request.FETCH) and len(script.arrivals()) > 1, lambda *_: cluster.replace())
    job = hadoop.submit(script.conf | faro | ONE_REDUCER, words.folder, on_yarn=True)
    words.assert_counted_by(job)
    assert script.arrivals() == {"m_000000_0", "m_000000_1", "m_000000_2", "r_000000_1"}
    assert "has twice found its input lost" in job.diagnostics()


@pytest.mark.slow
def test_secondary_sort_on_yarn(hadoop, faro, tmp_path):
    expected = write_readings(tmp_path, maps=2, per_map=20_000)
    assert hadoop.submit(SECONDARY_SORT | faro, tmp_path, on_yarn=True).output() == expected


@pytest.mark.slow
def test_only_the_winners_of_failed_and_speculated_maps_are_read(hadoop, cluster, faro, script, words):
    script.order("m_000000_0", "poison", "hold")
    script.order("m_000001_0", "poison", "fail")

    def is_losers_push(frame):
        return frame.asks(Request.PUSH) and not frame.pushes_from_map(1) and "m_000000_1" not in script.arrivals()

    pushes = cluster.trap(is_losers_push, lambda *_: None)
    speculation = {
        "mapreduce.map.speculative": "true",
        "mapreduce.job.speculative.retry-after-no-speculate": "200",
    }
    job = hadoop.submit(script.conf | faro | speculation | ONE_REDUCER, words.folder, on_yarn=True)
    words.assert_counted_by(job)
    assert pushes.victim()
    assert {"m_000000_0", "m_000000_1", "m_000001_0"} <= script.arrivals()
    assert "we are speculating" in job.log()
    assert job.counters()["NUM_KILLED_MAPS"] >= 1
    assert job.counters()["NUM_FAILED_MAPS"] == 1


@pytest.mark.slow
def test_a_finished_map_that_is_run_again_is_read_once(hadoop, faro, script, words):
    """Hadoop kills the finished maps of a node that it has lost in just this way."""
    script.order("m_000000_0", "poison")
    script.order("m_000001_0", "hold")
    job = hadoop.submit(script.conf | faro | ONE_REDUCER, words.folder, on_yarn=True)
    await_event(job, "m_000000_0", "SUCCEEDED")
    job.kill_attempt("m_000000_0")
    await_event(job, "m_000000_1", "SUCCEEDED")
    assert not job.processes("_r_000000_0"), "a reducer started before the maps had finished"
    script.release()
    words.assert_counted_by(job)


@pytest.mark.slow
def test_a_job_that_may_do_without_a_map_does(hadoop, faro, script, words):
    script.order("m_000000_0", "poison", "fail")
    lenient = {"mapreduce.map.maxattempts": "1", "mapreduce.map.failures.maxpercent": "50"}
    job = hadoop.submit(script.conf | faro | lenient | ONE_REDUCER, words.folder, on_yarn=True)
    (lines,) = job.output()
    assert sum(int(line.split("\t")[1]) for line in lines) == words.total / 2


@pytest.mark.slow
def test_a_restarted_application_master_runs_every_map_again(hadoop, cluster, faro, script, words):
    cluster.replace("--flush-after", "100ms", "--lease", "10s")
    script.order("m_000001_0", "hold")
    flush_history = {"yarn.app.mapreduce.am.history.max-unflushed-events": "0"}
    job = hadoop.submit(script.conf | faro | ONE_REDUCER | flush_history, words.folder, on_yarn=True)
    await_event(job, "m_000000_0", "SUCCEEDED")
    until(cluster.data_files, "the workers to write the first map's output")
    for process in job.processes("MRAppMaster"):
        process.kill()

    words.assert_counted_by(job)
    assert {"m_000000_1000", "m_000001_1000", "r_000000_1000"} <= script.arrivals()
    assert "Recovery disabled" in job.log()
    assert "FAILED_SHUFFLE" not in job.counters()
    until(lambda: not cluster.data_files(), "the workers to delete both masters' data")


@pytest.mark.slow
def test_a_killed_job_frees_its_data(hadoop, cluster, faro, script, words):
    script.order("m_000000_0", "poison", "hold")
    job = hadoop.submit(script.conf | faro, words.folder, on_yarn=True)
    job.reaches(cluster.data_files, "the workers' first file")
    job.java.killJob()
    assert not job.succeeds()
    until(lambda: not cluster.data_files(), "the workers to delete the shuffle")


@pytest.mark.slow
def test_a_job_without_reducers_needs_no_worker(hadoop, cluster, faro, words):
    cluster.stop()
    parts = hadoop.submit(COUNT | faro | {REDUCERS: "0"}, words.folder, on_yarn=True).output()
    assert sum(map(len, parts)) == words.total


@pytest.mark.slow
def test_with_no_worker_every_container_uses_hadoops_own_shuffle(hadoop, cluster, faro, words):
    cluster.stop()
    job = hadoop.submit(COUNT | faro | ONE_REDUCER | {"faro.fallback": "true"}, words.folder, on_yarn=True)
    words.assert_counted_by(job)
    assert "uses Hadoop's own shuffle" in job.log()


@pytest.mark.parametrize(
    ("conf", "cause"),
    [
        ({"faro.clustr": "a:1"}, "did you mean faro.cluster?"),
        pytest.param({CONSUMER: ""}, f"Faro needs {CONSUMER}=", marks=pytest.mark.slow),
        pytest.param({AM_OPTIONS: "-Xmx1g"}, f"End {AM_OPTIONS} with faro.mapreduce", marks=pytest.mark.slow),
    ],
    ids=["misspelt", "no-consumer", "no-master"],
)
def test_a_bad_setting_is_named_to_whoever_submitted_the_job(hadoop, faro, words, conf, cause):
    few_tries = {"mapreduce.am.max-attempts": "1", "mapreduce.map.maxattempts": "2"}
    job = hadoop.submit(COUNT | faro | few_tries | conf, words.folder, on_yarn=True)
    assert not job.succeeds()
    assert cause in job.diagnostics()


@pytest.mark.slow
def test_a_container_whose_heap_is_nearly_full_has_room_for_faro(hadoop, faro):
    """YARN kills a container of the default 1 GiB that holds more, and 96% of this default heap is resident."""
    resident = "-Xms790m -XX:+AlwaysPreTouch -XX:+UseG1GC"
    conf = {"mapreduce.map.java.opts": resident, "mapreduce.reduce.java.opts": resident}
    one_map = {"mapreduce.input.fileinputformat.split.minsize": str(1 << 30)}
    source, target, peaks = hadoop.new_folder(), hadoop.new_folder(), {}
    checksum = hadoop.teragen(4_000_000, source)
    with ThreadPoolExecutor() as beside:
        settings = faro | conf | one_map | ONE_REDUCER
        sort = beside.submit(hadoop.terasort_tool, "TeraSort", settings, source, target, on_yarn=True)
        while not wait([sort], timeout=0.1).done:
            for process in hadoop.process.children(recursive=True):
                with contextlib.suppress(psutil.Error, OSError, IndexError):
                    if "-Xms790m" in process.cmdline():
                        peaks[process.cmdline()[-2]] = peak_mib(process.pid)
        sort.result()
    assert hadoop.teravalidate(target) == checksum
    assert len(peaks) == 2
    assert all(790 < peak < 1024 for peak in peaks.values()), peaks
