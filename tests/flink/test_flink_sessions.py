"""Clusters that share workers stay apart, and a session cluster keeps nothing of its finished jobs."""

import re
import subprocess

import psutil
import pytest

from harness import flink
from harness.gates import Gate
from harness.servers import MIB, peak_mib
from harness.waiting import until

pytestmark = pytest.mark.slow


def live_objects(process):
    """How many there are of each class, and the bytes of all, after a full collection."""
    command = ["jcmd", str(process.popen.pid), "GC.class_histogram"]
    rows = re.findall(r"^ *\d+: +(\d+) +(\d+) +(\S+)", subprocess.check_output(command, text=True), re.MULTILINE)
    return {name: int(count) for count, _, name in rows}, sum(int(size) for _, size, _ in rows)


def keeps_faros_objects(process):
    objects, _ = live_objects(process)
    return any(count > 10 for name, count in objects.items() if re.match(r"faro\.(?!flink\.jobs)", name))


def test_two_clusters_with_one_job_id_read_their_own_rows(client, own, start_flink, gate):
    same_id = {"$internal.pipeline.job-id": "0" * 32, "parallelism.default": 2}
    jobs = {
        seed: client.submit(start_flink(), "staged", same_id, rows=5000, seed=seed, hold=gate.folder) for seed in "ab"
    }
    until(lambda: gate.arrivals() == 4, "both jobs to have written")
    gate.open()

    assert {job.id for job in jobs.values()} == {"0" * 32}
    want = {seed: client.submit(own, "staged", rows=5000, seed=seed).digest() for seed in "ab"}
    assert want["a"] != want["b"]
    assert {seed: job.digest() for seed, job in jobs.items()} == want


def test_five_hundred_jobs_leave_nothing_behind(client, start_flink):
    forgetful = {"jobstore.type": "Memory", "jobstore.max-capacity": 10, "completed-application-store.max-capacity": 10}
    cluster = start_flink(forgetful)

    def run(jobs):
        for _ in range(jobs // 2):
            pair = [client.submit(cluster, "staged", {"parallelism.default": 1}, rows=10) for _ in range(2)]
            assert [job.digest()["staged.rows"] for job in pair] == [10, 10]
        until(lambda: cluster.get("overview")["slots-available"] == 2, "the slots to be freed")
        # Flink's own timers hold an ended task for a few seconds.
        until(lambda: not any(map(keeps_faros_objects, cluster.processes())), "the last tasks to be let go", 30)
        return [(live_objects(each)[1], psutil.Process(each.popen.pid).num_threads()) for each in cluster.processes()]

    for (heap_before, threads_before), (heap, threads) in zip(run(100), run(400), strict=True):
        assert heap < heap_before + 32 * MIB
        assert threads < threads_before + 20


def test_a_task_manager_is_free_of_a_job_whose_output_it_wrote(client, start_flink, gate, tmp_path_factory):
    """Flink keeps a TaskManager connected to a job while it holds a slot or a partition of it."""
    cluster = start_flink({"taskmanager.numberOfTaskSlots": 1, "slot.idle.timeout": "200ms"}, task_managers=2)
    straggle = Gate(tmp_path_factory.mktemp("straggle"))
    job = client.submit(cluster, "staged", flink.UNDECIDED, rows=1000, hold=gate.folder, straggle=straggle.folder)
    until(straggle.arrivals, "the first producer to take one TaskManager")
    until(lambda: any(task["status"] == "FINISHED" for task in job.tasks("produce")), "another to finish")
    straggle.open()
    until(gate.arrivals, "the only consumer to start")
    assert len({task["taskmanager-id"] for task in job.tasks("produce")}) == 2

    until(lambda: f"Close JobManager connection for job {job.id}" in cluster.log(), "a TaskManager to leave the job")
    gate.open()
    assert job.digest()["staged.rows"] == 1000


def test_two_hundred_writers_and_gates_stay_within_the_task_managers_size(version, client, start_flink):
    # The whole heap is resident, and so are the network buffers.
    cluster = start_flink(jvm_flags=[*flink.QUICK, "-XX:+AlwaysPreTouch"])
    process = cluster.task_managers[0].popen.pid

    job = client.submit(cluster, "fan", {"parallelism.default": 2}, rows=12_000, edges=100)
    assert job.digest(within_s=200)["fan.rows"] == 1_200_000
    # The process's size, less the managed memory that this job does not use.
    assert peak_mib(process) < 1728 - 512
