"""What Spark's encryption settings and Faro's credentials keep off disks, wires, logs and the UI."""

import base64
import contextlib
import hashlib
import json
import signal

import pytest

from harness import systems
from harness.credentials import secured
from harness.proxy import Tap
from harness.rows import StagedJob, digest
from harness.servers import LOOPBACK
from harness.spark import ui

ROWS = 5_000
#: The value of one row. No codec can shrink hashes, so only encryption hides it.
MARKER = hashlib.sha256(b"4242").digest()

AUTHENTICATED = {"spark.authenticate": "true"}
IO = {"spark.io.encryption.enabled": "true"}
AES = {"spark.network.crypto.enabled": "true", **AUTHENTICATED}
SASL = {"spark.authenticate.enableSaslEncryption": "true", **AUTHENTICATED}


def hashes(spark):
    return spark.range(0, ROWS, 1, 2).selectExpr("id", "unhex(sha2(cast(id AS string), 256)) AS hash")


def shipped_handle(spark):
    """The bytes that Spark sends to the tasks of a new shuffle."""
    handle = hashes(spark).repartition(2, "id")._jdf.queryExecution().executedPlan().executedPlan()
    handle = handle.shuffleDependency().shuffleHandle()
    field = handle.getClass().getDeclaredField("ticket")
    field.setAccessible(True)
    return bytes(field.get(handle))


@pytest.mark.parametrize(
    ("start", "conf", "readable"),
    [
        (systems.faro, {}, {"wire", "files", "handle"}),
        pytest.param(systems.faro, IO, set(), marks=pytest.mark.every_spark),
        (systems.faro, AES, set()),
        pytest.param(systems.faro, SASL, set(), marks=pytest.mark.slow),
        (secured, {}, {"files", "handle"}),
    ],
    ids=["control", "io-encryption", "aes", "sasl", "credentials-alone"],
)
def test_marker_is_found_only_where_nothing_encrypts_it(driver, start_spark, start, conf, readable):
    with start([LOOPBACK]) as cluster, contextlib.closing(Tap(cluster.servers[0].port)) as tap:
        tap.open()
        through_tap = {"spark.faro.cluster": tap.address, "spark.faro.replicas": "1"}
        spark = start_spark(cluster, conf | through_tap, "local[2]")
        assert digest(hashes(spark).repartition(3, "id")) == digest(hashes(spark))
        # Held, so that Spark does not release it before the worker has written it out.
        _held = StagedJob(hashes(spark).repartition(3, "id"))
        handle, (worker,) = shipped_handle(spark), cluster.servers
        worker.restart(signal.SIGTERM)
        files = [file.read_bytes() for file in worker.files()]
        driver.stop_session()
    assert min(sum(map(len, files)), sum(map(len, tap.streams)) / 3) > ROWS * len(MARKER)
    found = {
        "wire": any(MARKER in stream for stream in tap.streams),
        "files": any(MARKER in file for file in files),
        "handle": tap.address.encode() in handle,
    }
    assert {place for place, is_found in found.items() if is_found} == readable


@pytest.mark.parametrize(("conf", "readable"), [({}, True), (IO, False)], ids=["control", "io-encryption"])
def test_local_store_is_encrypted_too(driver, conf, readable):
    earlier = set(driver.shuffle_files())
    spark = driver.session("local[2]", {"spark.shuffle.manager": systems.FARO_MANAGER, **conf})
    job = StagedJob(hashes(spark).repartition(3, "id"))
    files = [file.read_bytes() for file in set(driver.shuffle_files()) - earlier]
    assert sum(map(len, files)) > ROWS * len(MARKER)
    assert any(MARKER in file for file in files) == readable
    assert job.digest() == digest(hashes(spark))


def test_executors_need_no_file_and_no_secret_is_shown_anywhere(driver, start_spark, tmp_path):
    events = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": str(tmp_path), "spark.eventLog.compress": "false"}
    with secured([LOOPBACK] * 2, ["--log", "debug"]) as cluster:
        secrets = cluster.credentials.secrets()
        conf = IO | AES | events | {"spark.authenticate.secret": "spark's own"}
        spark = start_spark(cluster, conf, "local-cluster[1,2,2048]")
        cluster.credentials.tenant.unlink()
        assert digest(hashes(spark).repartition(3, "id")) == digest(hashes(spark))
        shown = [json.dumps(ui(spark, path)) for path in ("environment", "stages", "sql", "allexecutors")]
        driver.stop_session()
        shown += [driver.log(), *(worker.log() for worker in cluster.servers)]
    (event_log,) = (file.read_text() for file in tmp_path.rglob("[!.]*") if file.is_file() and file.stat().st_size)
    assert "spark.faro.credentials" in shown[0]
    assert "spark.faro.credentials" in event_log
    assert len(secrets) == 6
    for secret in secrets:
        raw = base64.urlsafe_b64decode(secret + "==")[-16:]
        for form in (secret, raw.hex(), str(list(raw))[1:-1]):
            assert not any(form in text for text in [event_log, *shown])


def test_missing_credentials_fail_the_job_though_it_may_fall_back(driver, start_spark):
    with secured([LOOPBACK] * 2) as cluster:
        spark = start_spark(cluster, {"spark.faro.credentials": "", "spark.faro.fallback": "true"}, "local[1]")
        with pytest.raises(Exception, match="demands credentials, and this client has none"):
            digest(hashes(spark).repartition(3, "id"))
        driver.stop_session()
