"""Probes and metrics of real workers, and the Prometheus files of deploy/ against them."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from harness.console import Console, console_of, watched
from harness.credentials import Credentials
from harness.servers import MIB, Server, free_port, running
from harness.systems import DIST, ROOT
from harness.tools import tool
from harness.waiting import until

MONITORING = ROOT / "deploy/monitoring"


def faro(*words, check=True):
    return subprocess.run([DIST / "faro", *map(str, words)], check=check, capture_output=True, text=True)


def dashboard_queries():
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    return [q.replace("$job", "faro").replace("$instance", ".+").replace("$__rate_interval", "1m") for q in queries]


def names_in(path):
    return set(re.findall(r"\bfaro_\w+", path.read_text()))


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A worker with credentials and awkward names, on which a tenant with limits holds data."""
    folder = tmp_path_factory.mktemp("secured")
    keys = Credentials(folder / "keys")
    tenant = keys.add("analytics", "--quota", "10GiB", "--expires", "90d")
    flags = [
        *keys.worker_flags,
        "--node",
        'a"} 1\nfaro_forged{b="\\',
        "--dir",
        str(folder / 'd"\n\\'),
        "--memory=64MiB",
    ]
    with watched([flags]) as system:
        [worker] = system.servers
        console = console_of(worker, keys.console_token)
        load = [DIST / "faro", "bench", "--cluster", worker.address, "--credentials", tenant, "--size", "8GiB"]
        # Killed, it releases nothing.
        with subprocess.Popen(load, stdout=subprocess.DEVNULL) as bench:
            until(lambda: console.total("faro_flushed_bytes_total") or bench.poll(), "a flush")
            bench.kill()
        yield console, keys


def test_promtool_accepts_the_metrics_and_names_stay_inside_their_labels(secured):
    console, _ = secured
    text = console.get("/metrics")[1]
    subprocess.run([tool("promtool"), "check", "metrics"], input=text, text=True, check=True)
    assert all(line.startswith(("# ", "faro_")) and not line.startswith("faro_forged") for line in text.splitlines())
    assert "faro_forged" in text
    assert console.total("faro_tenant_quota_bytes", 'tenant="analytics"') == 10 << 30
    assert console.total("faro_credential_expiry_timestamp_seconds", '"certificate"') > time.time()


def test_the_dashboard_the_alerts_and_the_manual_name_only_metrics_that_are_served(secured):
    served = set(re.findall(r"^faro_\w+", secured[0].get("/metrics")[1], re.MULTILINE))
    for file in ("dashboard.json", "alerts.yml"):
        assert set() < names_in(MONITORING / file) <= served
    families = {re.sub("_(bucket|sum|count)$", "", name) for name in served}
    assert names_in(ROOT / "docs/monitoring.md") == families


def test_each_alert_fires_in_its_case_and_not_just_short_of_it():
    cases = Path(__file__).with_name("alert_cases.yml")
    subprocess.run([tool("promtool"), "check", "rules", MONITORING / "alerts.yml"], check=True)
    subprocess.run([tool("promtool"), "test", "rules", cases], check=True)
    for name in re.findall(r"alert: (\w+)", (MONITORING / "alerts.yml").read_text()):
        assert f'alertname="{name}"' in cases.read_text()


def test_prometheus_scrapes_over_tls_and_every_panel_has_data(secured, tmp_path):
    console, keys = secured
    config = yaml.safe_load((MONITORING / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "250ms"
    config["scrape_configs"][0]["static_configs"] = [{"targets": [console.address]}]
    (keys.directory / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(MONITORING / "alerts.yml", keys.directory)
    api, data = Console(free_port()), tmp_path / "data"
    flags = [f"--config.file={keys.directory}/prometheus.yml", f"--storage.tsdb.path={data}"]

    def query(expression):
        status, body = api.get(f"/api/v1/query?{urlencode({'query': expression})}")
        return json.loads(body)["data"]["result"] if status == 200 else []

    with running([Server([tool("prometheus"), *flags, f"--web.listen-address={api.address}"], api.port, data)]):
        until(lambda: query("count_over_time(faro_ready[1m]) >= 2"), "two scrapes")
        assert [expression for expression in dashboard_queries() if not query(expression)] == []


def test_the_counts_are_those_of_the_load():
    with watched([["--memory", "32MiB"]]) as system:
        [worker] = system.servers
        console = console_of(worker)
        report = faro("bench", "--cluster", worker.address, "--size", "64MiB").stdout
        for phase in ("push", "fetch"):
            gigabytes, _, _, requests = re.search(rf"^{phase} +(.*)", report, re.MULTILINE)[1].split()[:4]
            assert console.total(f"faro_{phase}ed_bytes_total") == pytest.approx(float(gigabytes) * 1e9, abs=MIB)
            assert console.total(f"faro_{phase}_duration_seconds_bucket", 'le="+Inf"') == int(requests)
        assert console.total("faro_fetched_bytes_total", 'source="disk"') > 0
        assert console.total("faro_memory_limit_bytes") == 32 * MIB


def test_a_worker_with_no_writable_disk_is_alive_and_not_ready():
    with watched([[], ["--dir-reserve", "1000TiB"]]) as system:
        roomy, full = map(console_of, system.servers)
        assert [console.get(path)[0] for console in (roomy, full) for path in ("/healthz", "/readyz")] == [200] * 3 + [
            503
        ]
        assert (full.total("faro_ready"), full.total("faro_disk_state", 'state="full"')) == (0, 1)


def test_http_beyond_loopback_is_refused_with_neither_credentials_nor_insecure(tmp_path):
    refused = faro("worker", "--listen", "127.0.0.1:0", "--dir", tmp_path, "--http", "0.0.0.0:0", check=False)
    assert refused.returncode == 2
    assert "--credentials, or --insecure" in refused.stderr
