"""What a process makes of its settings at start-up, and what encryption and credentials keep from whom."""

import contextlib
import signal
import subprocess

import pytest

from harness import flink, systems
from harness.credentials import secured
from harness.proxy import Tap
from harness.servers import LOOPBACK, free_port
from harness.waiting import until

FACTORY = {"shuffle-service-factory.class": flink.FARO_FACTORY}
NOWHERE = FACTORY | {"faro.cluster": "127.0.0.1:1,127.0.0.1:2"}
INTERNAL_SSL = {"security.ssl.internal.enabled": True}
slow = pytest.mark.slow


def assert_both_refuse(version, settings, words, **options):
    with flink.unstarted(version, settings, **options) as cluster:
        for process in (cluster.start_job_manager(), cluster.start_task_manager()):
            assert process.popen.wait(120) != 0
            assert words in process.log()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        pytest.param(FACTORY, "faro.cluster is not set", marks=slow),
        (NOWHERE | {"faro.replcias": 2}, "faro.replcias is not a setting of Faro; did you mean faro.replicas?"),
        pytest.param(NOWHERE | {"faro.fallback": "maybe"}, "faro.fallback=maybe: write true or false", marks=slow),
    ],
    ids=["missing", "misspelt", "bad"],
)
def test_a_wrong_setting_stops_each_process_and_is_named(settings, words):
    assert_both_refuse(flink.VERSIONS[-1], settings, words)


@slow
def test_an_unsupported_version_stops_each_process_and_is_named(version, tmp_path):
    facts = {"project.version": "1.19.3", "git.commit.time": "2025-01-01T00:00:00+0000"}
    facts["git.build.time"] = facts["git.commit.time"]
    (tmp_path / ".flink-runtime.version.properties").write_text("".join(f"{k}={v}\n" for k, v in facts.items()))
    jars = [tmp_path, systems.DIST / flink.FARO_JAR]
    assert_both_refuse(version, NOWHERE, "Faro supports Flink 1.20 and 2.3, and this is Flink 1.19.3", jars=jars)


@slow
def test_settings_as_people_type_them_and_a_fixed_port(client, start_flink, workers, right_rows):
    port = free_port()
    typed = {"faro.cluster": [node.address for node in workers.nodes], "faro.Replicas": " 3 ", "faro.master.port": port}
    cluster = start_flink(typed | {"execution.batch.job-recovery.enabled": True})

    jobs = [client.submit(cluster, "staged", rows=40_000) for _ in range(2)]
    assert [job.digest() for job in jobs] == [right_rows] * 2
    assert f"the master listens on 127.0.0.1:{port}" in cluster.log()
    assert "execution.batch.job-recovery.enabled has no effect with Faro" in cluster.log()


@pytest.fixture(scope="session")
def internal_ssl(tmp_path_factory):
    store = str(tmp_path_factory.mktemp("ssl") / "internal.p12")
    keytool = "keytool -genkeypair -alias flink -dname CN=flink -keyalg RSA -storepass a-password -keystore"
    subprocess.run([*keytool.split(), store], check=True, capture_output=True)
    own = {"keystore": store, "truststore": store}
    own |= dict.fromkeys(["keystore-password", "truststore-password", "key-password"], "a-password")
    return {f"security.ssl.internal.{key}": value for key, value in own.items()} | {
        "security.ssl.algorithms": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
    }


def first_record():
    """Some bytes of the first record of the job `staged`, which no codec can shrink."""
    mask = (1 << 64) - 1

    def mix(value):
        mixed = (value + 1) * 0x9E3779B97F4A7C15 & mask
        mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 & mask
        return mixed ^ mixed >> 32

    return b"".join(mix(at).to_bytes(8, "little") for at in (8, 16))


@slow
@pytest.mark.parametrize(
    ("start", "ssl", "readable"),
    [
        (systems.faro, {}, {"wire", "files"}),
        (systems.faro, INTERNAL_SSL, set()),
        (systems.faro, INTERNAL_SSL | {"taskmanager.data.ssl.enabled": False}, {"wire", "files"}),
        (secured, {}, {"files"}),
    ],
    ids=["control", "internal-ssl", "ssl-but-not-for-data", "credentials-alone"],
)
def test_a_record_is_found_only_where_nothing_encrypts_it(version, client, internal_ssl, gate, start, ssl, readable):
    with start([LOOPBACK]) as system, contextlib.closing(Tap(system.servers[0].port)) as tap:
        tap.open()
        settings = flink.faro_settings([tap.address]) | {"faro.replicas": 1} | internal_ssl | ssl
        if start is secured:
            settings["faro.credentials"] = str(system.credentials.tenant)
        with flink.cluster(version, settings) as cluster:
            # So few rows go as they are, and not as columns.
            job = client.submit(cluster, "staged", {"parallelism.default": 1}, rows=4, hold=gate.folder)
            until(gate.arrivals, "the consumer to start")
            (worker,) = system.servers
            worker.restart(signal.SIGTERM)
            places = {"wire": tap.streams, "files": [path.read_bytes() for path in worker.files()]}
            found = {place for place, parts in places.items() if any(first_record() in part for part in parts)}
            gate.open()

            assert job.digest()["staged.rows"] == 4
            assert found == readable
            if start is secured:
                shown = cluster.log() + str(cluster.get("jobmanager/config")) + str(job.get())
                assert not [secret for secret in system.credentials.secrets() if secret in shown]


@slow
def test_secured_workers_refuse_a_cluster_without_credentials_and_fallback_does_not_hide_it(version, client):
    with secured() as system:
        settings = flink.faro_settings(worker.address for worker in system.servers) | {"faro.fallback": True}
        with flink.cluster(version, settings) as cluster:
            job = client.submit(cluster, "staged", rows=10)
            assert job.wait() == "FAILED"
            assert "credentials" in job.cause()
