"""The console in Chromium, on real workers and a real Spark job."""

import re
import signal
import subprocess

import pytest
from selenium.webdriver.common.by import By

from harness.browser import chromium
from harness.console import Console, console_of, watched
from harness.credentials import Credentials
from harness.rows import StagedJob
from harness.servers import Server, free_port, running
from harness.spark import Stages
from harness.systems import DIST
from harness.waiting import until

MARKUP = "<img src=x onerror=document.title=1></td><script>alert(1)</script>&amp;\"'"
HOSTILE = f"{MARKUP}\u202e\x1b[2J{'W' * 80}"


class Tab:
    def __init__(self, browser):
        self.browser = browser

    def open(self, console, place="", scheme="http", login=""):
        self.browser.get("about:blank")
        self.browser.get(f"{scheme}://{login}{console.address}/#{place}")

    def text(self, selector="body"):
        script = "return [...document.querySelectorAll(arguments[0])].map(found => found.innerText).join('\\n')"
        return self.browser.execute_script(script, selector)

    def shows(self, words, selector="body"):
        return until(lambda: words in self.text(selector), f"the page to show {words!r}")

    def find(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def click(self, selector):
        self.find(selector)[0].click()

    def assert_fits(self):
        for width in (390, 1280):
            metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
            self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
            wider = "return [...document.querySelectorAll('html, .scroll')].some(it => it.scrollWidth > it.clientWidth)"
            assert not self.browser.execute_script(wider), f"it scrolls sideways at {width} pixels"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    """Fails the test on any error of a script, or breach of the content security policy."""
    yield Tab(browser)
    browser.get("about:blank")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def test_a_skewed_job_with_a_hostile_name_is_followed_from_the_cluster_to_its_partition(tab, driver, start_spark):
    with watched([["--node", f"{index}{HOSTILE}", "--zone", MARKUP] for index in range(3)]) as cluster:
        console = console_of(cluster.servers[0])
        tab.open(console)
        tab.shows("No application holds data")
        tab.shows("3 of 3")

        spark = start_spark(cluster, {"spark.app.name": HOSTILE, "spark.sql.adaptive.enabled": "false"}, "local[2]")
        stages = Stages(spark)
        rows = spark.range(0, 600_000, 1, 2).selectExpr("if(id % 2 = 0, 0, id) AS key", "xxhash64(id) AS noise")
        job = StagedJob(rows.repartition(50, "key"))
        job.digest()
        hot = spark.sql("SELECT pmod(hash(0L), 50)").first()[0]
        shown = f"{MARKUP}\\u{{202e}}\\u{{1b}}[2J"
        tab.shows(shown, "[aria-label=Applications]")
        tab.shows(spark.sparkContext.applicationId, "[aria-label=Applications]")
        tab.shows(shown, "[aria-label=Workers] td:nth-child(3)")
        until(lambda: "L" in tab.find("[aria-label=Memory] .stroke")[0].get_attribute("d"), "a line in the plot")
        tab.assert_fits()

        tab.click("[aria-label=Applications] a")
        tab.shows(f"Skewed. Partition {hot} holds")
        assert (len(tab.find(".partition")), len(tab.find(".partition.hot"))) == (50, 1)
        assert tab.browser.title.startswith(shown)
        assert (len(tab.find("img")), len(tab.find("script"))) == (1, 1)
        tab.assert_fits()

        def counted():
            [app] = console.view(app=spark.sparkContext.applicationId, shuffle=stored_as)["applications"]
            return app["shuffles"][0]["partitions"]["bytes"], app["held_bytes"]

        stored_as = console.view(app=spark.sparkContext.applicationId)["applications"][0]["shuffles"][0]["stored_as"]
        written = stages.total("shuffleWriteBytes")
        assert counted() == (written, 2 * written)

        worker = next(it for it in cluster.servers if it.address == tab.text("[aria-label=Workers] a").split()[0])
        tab.click("[aria-label=Workers] a")
        tab.shows(str(worker.folder), "[aria-label=Disks]")
        tab.assert_fits()

        subprocess.run([DIST / "faro", "drain", "--no-wait", worker.address], check=True)
        tab.shows("It is draining")
        assert [console_of(worker).get(path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
        driver.stop_session()


def test_lost_workers_unknown_names_and_a_lost_connection_are_explained(tab):
    with watched([[], []]) as cluster:
        first, second = cluster.servers
        console = console_of(first)
        tab.open(console, f"app={MARKUP.replace('&', '')}")
        tab.shows("No such application")
        tab.shows("<img src=x", ".empty")
        tab.open(console, "worker=127.0.0.1:1")
        tab.shows("No such worker")

        second.stop()
        tab.open(console)
        tab.shows("1 of 2 workers unreachable")
        tab.shows("refused", "[aria-label=Workers]")
        tab.assert_fits()

        first.stop(signal.SIGTERM)
        tab.shows("Connection lost")
        assert second.address in tab.text(".stale")
        second.start()
        first.start()
        tab.shows("2 of 2")
        assert "Connection lost" not in tab.text()


def test_with_the_registry_down_it_says_so_and_shows_its_own_worker(tab, tmp_path):
    port, console = free_port(), Console(free_port())
    flags = [f"--listen=127.0.0.1:{port}", f"--http={console.address}", f"--registry=zk://127.0.0.1:{free_port()}/faro"]
    with running([Server([str(DIST / "faro"), "worker", f"--dir={tmp_path}/data", *flags], port, tmp_path / "data")]):
        console.await_start()
        tab.open(console)
        tab.shows("Cannot list the workers")
        tab.shows("ZooKeeper", ".notice")
        tab.shows(f"127.0.0.1:{port}", "[aria-label=Workers]")


def test_with_credentials_a_browser_logs_in_over_tls_and_workers_show_each_other(tab, tmp_path):
    keys = Credentials(tmp_path)
    with watched([keys.worker_flags] * 2) as cluster:
        console = console_of(cluster.servers[0])
        assert console.get("/")[0] == 401
        tab.open(console, scheme="https", login=f"anyone:{keys.console_token}@")
        tab.shows("2 of 2")


def test_faro_local_shows_its_workers_a_page_at_a_time_sorted_and_filtered(tab, tmp_path):
    console = Console(free_port())
    local = Server(
        [str(DIST / "faro"), "local", "--workers=20", f"--http={console.address}"], console.port, tmp_path / "local"
    )
    local.env["TMPDIR"] = str(tmp_path)
    with running([local]):
        listed = until(lambda: re.search(r"cluster=(\S+)", local.log()), "the settings")[1]
        addresses = sorted(listed.split(","), key=lambda address: int(address.partition(":")[2]))
        assert f"http://{console.address}" in local.log()
        tab.open(console)
        tab.shows("15 of 20")
        assert len(tab.find(".map a")) == 20

        def rows():
            return tab.text("[aria-label=Workers] td:first-child a").split()

        tab.click("[aria-label=Workers] th button")
        tab.click("[aria-label=Workers] footer button:last-child")
        assert rows() == addresses[15:]
        [search] = tab.find("input")
        search.send_keys(addresses[3])
        drawn = len(tab.find("[aria-label=Memory] .reading"))
        until(lambda: len(tab.find("[aria-label=Memory] .reading")) > drawn, "a refresh")
        assert (rows(), tab.browser.switch_to.active_element) == ([addresses[3]], search)
