"""Hadoop's settings for encryption are honoured, and workers that demand credentials serve jobs that have them."""

import base64
import contextlib
import re
from pathlib import Path

import pytest

from harness.credentials import secured
from harness.hadoop import faro_settings
from harness.proxy import Request
from harness.words import BACKWARDS, COUNT, LITTLE_MEMORY, MARKER, REDUCERS

ENCRYPT_SPILLS = "mapreduce.job.encrypted-intermediate-data"
ENCRYPT_SHUFFLE = "mapreduce.shuffle.ssl.enabled"


@pytest.mark.parametrize("setting", [None, ENCRYPT_SPILLS, ENCRYPT_SHUFFLE])
def test_either_setting_hides_the_records_from_workers(hadoop, cluster, faro, tmp_path, setting):
    (tmp_path / "words").write_text(MARKER)
    pushed = []
    cluster.trap(lambda frame: frame.asks(Request.PUSH), lambda _, frame: pushed.append(frame.raw), times=2)
    job = hadoop.submit(COUNT | faro | {REDUCERS: "1"} | ({setting: "true"} if setting else {}), tmp_path)
    assert job.output() == [[f"{MARKER}\t1"]]
    assert [MARKER.encode() in frame for frame in pushed] == [not setting] * 2


@pytest.mark.parametrize(
    ("order", "encrypted"), [({}, True), (BACKWARDS, True), (BACKWARDS, False)], ids=["rust", "jvm", "jvm-plain"]
)
def test_no_spill_is_in_the_clear_when_the_job_says_so(hadoop, faro, script, many_words, order, encrypted):
    script.order("r_000000_0", "hold")
    conf = script.conf | faro | LITTLE_MEMORY | order | {REDUCERS: "1", ENCRYPT_SPILLS: str(encrypted).lower()}
    job = hadoop.submit(conf, many_words.folder)
    script.await_arrival(job, "r_000000_0")
    spills = []
    for descriptor in Path(f"/proc/{hadoop.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if f"jobcache/{job.id}" in str(descriptor.readlink()):
                spills.append(descriptor.read_bytes())
    script.release()

    many_words.assert_counted_by(job, backwards=bool(order))
    assert sum(map(len, spills)) > many_words.total * len(MARKER)
    assert any(MARKER.encode() in spill for spill in spills) == (not encrypted)


def test_workers_with_credentials_serve_only_a_job_that_has_them(hadoop, words):
    with secured() as system:
        faro = faro_settings(server.address for server in system.servers) | {"faro.fallback": "true"}
        allowed = hadoop.submit(COUNT | faro | {"faro.credentials": str(system.credentials.tenant)}, words.folder)
        words.assert_counted_by(allowed)
        assert "is pushed to the cluster" in allowed.log()

        refused = hadoop.submit(COUNT | faro, words.folder)
        assert not refused.succeeds()
        assert "credential" in refused.diagnostics()


@pytest.mark.slow
def test_on_yarn_the_handle_is_only_in_the_tasks_credentials(hadoop, script, many_words):
    script.order("r_000000_0", "hold")
    with secured() as system:
        tenant = system.credentials.tenant
        conf = faro_settings(server.address for server in system.servers) | {
            "tmpfiles": tenant.as_uri(),
            "faro.credentials": tenant.name,
            ENCRYPT_SPILLS: "true",
            "mapreduce.task.io.sort.mb": "1",
            REDUCERS: "1",
        }
        job = hadoop.submit(script.conf | BACKWARDS | conf, many_words.folder, on_yarn=True)
        script.await_arrival(job, "r_000000_0")
        (reducer,) = job.processes("_r_000000_0")
        handle = hadoop.secret_key(Path(reducer.cwd(), "container_tokens"), f"faro.shuffle.{job.id}")
        settings = Path(reducer.cwd(), "job.xml").read_text()
        spills = [path.read_bytes() for path in hadoop.home.glob("**/faro-spill-*")]
        script.release()

        many_words.assert_counted_by(job, backwards=True)
        assert spills
        assert not any(MARKER.encode() in spill for spill in spills)
        assert len(handle) > 100
        assert set(re.findall(r"<name>(faro\..*?)<", settings)) == {key for key in conf if key.startswith("faro.")}
        secrets = {handle.hex(), base64.b64encode(handle).decode(), *system.credentials.secrets()}
        assert not any(secret in text for secret in secrets for text in (settings, job.log()))
