"""A driver in a JVM of its own dies, pauses or just returns, and Faro is a quiet guest in that JVM."""

import contextlib
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.nodes import FLUSH_AT_ONCE
from harness.systems import DIST, FARO_JAR
from harness.waiting import until

SHORT_LEASE_S, DEFAULT_LEASE_S = 2, 300
SHORT_LEASE = ("--lease", f"{SHORT_LEASE_S}s")


class App:
    """A running App.java."""

    def __init__(self, process, output):
        self.process, self.output = process, output

    def ask(self, command):
        def answers():
            assert self.process.poll() is None, self.output.read_text()[-3000:]
            return [line[1:] for line in self.output.read_text().splitlines() if line.startswith("=")]

        before = len(answers())
        print(command, file=self.process.stdin, flush=True)
        return until(lambda: answers()[before:], f"an answer to {command!r}")[0]


def summary(rows):
    return f"{rows} {sum(range(rows))}"


@pytest.fixture(scope="module")
def app_jar(driver, tmp_path_factory):
    # The shared JVM's session would only compete for the processors.
    driver.stop_session()
    classes = tmp_path_factory.mktemp("classes")
    source = Path(__file__).with_name("App.java")
    subprocess.run(["javac", "-proc:none", "-cp", f"{driver.home}/jars/*", "-d", classes, source], check=True)
    subprocess.run(["jar", "-cf", classes.with_suffix(".jar"), "-C", classes, "."], check=True)
    return classes.with_suffix(".jar")


@pytest.fixture
def submit(driver, cluster, app_jar, tmp_path_factory):
    with contextlib.ExitStack() as started:

        def submit(conf=None, java=(), flags=()):
            conf = {**cluster.conf, "spark.ui.enabled": "false", **(conf or {})}
            command = [
                *(driver.home / "bin/spark-submit", "--master", "local[2]", "--class", "App", *flags),
                *("--driver-class-path", f"{DIST / FARO_JAR}:{app_jar}"),
                *("--driver-java-options", " ".join(["-XX:TieredStopAtLevel=1", *java])),
                *(part for key, value in conf.items() for part in ("--conf", f"{key}={value}")),
                app_jar,
            ]
            output = tmp_path_factory.mktemp("app") / "output"
            with output.open("w") as sink:
                process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=sink, stderr=sink, text=True)
            started.enter_context(process)
            started.callback(process.kill)
            return App(process, output)

        yield submit


@pytest.mark.parametrize(
    ("flags", "lease_s"),
    [
        pytest.param(SHORT_LEASE, SHORT_LEASE_S, id="short"),
        pytest.param((), DEFAULT_LEASE_S, id="default", marks=pytest.mark.slow),
    ],
)
def test_killed_driver_loses_its_data_when_the_lease_lapses(cluster, submit, flags, lease_s):
    cluster.replace(*FLUSH_AT_ONCE, *flags)
    app = submit()
    assert app.ask("shuffle 1000") == summary(1000)
    cluster.await_data_on_disk()
    time.sleep(1.5 * SHORT_LEASE_S)
    assert all(node.data_files() for node in cluster.nodes), "an idle driver lost its lease"

    app.process.kill()
    killed = time.monotonic()
    until(lambda: not cluster.data_files(), "the lease to lapse", lease_s + 10)
    assert time.monotonic() - killed > 0.7 * lease_s
    assert all("silent for its lease" in node.server.log()[-1000:] for node in cluster.nodes)


def test_driver_paused_beyond_its_lease_recomputes_and_goes_on(driver, cluster, submit):
    cluster.replace(*FLUSH_AT_ONCE, *SHORT_LEASE)
    app = submit()
    assert app.ask("shuffle 1000") == summary(1000)
    cluster.await_data_on_disk()
    app.process.send_signal(signal.SIGSTOP)
    until(lambda: not cluster.data_files(), "the lease to lapse")
    logged = len(driver.log())
    app.process.send_signal(signal.SIGCONT)

    assert app.ask("read") == summary(1000)
    assert "no copy is left" in driver.log()[logged:]
    assert app.ask("shuffle 2000") == summary(2000)


@pytest.mark.slow
def test_two_applications_with_one_id_keep_their_data_apart(driver, submit):
    logged = len(driver.log())
    first, second = (submit({"spark.shuffle.sort.io.plugin.class": "App$FixedId"}) for _ in range(2))
    assert first.ask("id") == second.ask("id") == "fixed"
    assert first.ask("shuffle 1000") == summary(1000)
    assert second.ask("shuffle 2000") == summary(2000)
    assert first.ask("read") == summary(1000)

    first.ask("renew")
    assert second.ask("read") == summary(2000)
    assert "FetchFailed" not in driver.log()[logged:]


@pytest.mark.every_spark
def test_jvm_stays_sound_through_ten_sessions_and_exits_without_a_stop(driver, cluster, submit, tmp_path):
    cluster.replace(*FLUSH_AT_ONCE)
    logged = len(driver.log())
    app = submit(
        {"spark.driver.userClassPathFirst": "true"},
        java=["-Xcheck:jni", f"-Dfaro.native.dir={tmp_path}"],
        flags=["--jars", DIST / FARO_JAR],
    )
    threads = []
    for session in range(10):
        assert session == 0 or app.ask("renew") == "renewed"
        assert app.ask(f"shuffle {1000 + session}") == summary(1000 + session)
        threads.append(native_threads(app.process.pid))
    assert threads[0] == threads[-1] > 0
    assert "FetchFailed" not in driver.log()[logged:]

    mapped = [line for line in Path(f"/proc/{app.process.pid}/maps").read_text().splitlines() if "libfaro" in line]
    assert mapped
    assert all(str(tmp_path) in line for line in mapped)
    assert list(tmp_path.iterdir()) == []

    cluster.await_data_on_disk()
    app.process.stdin.close()
    assert app.process.wait(10) == 0
    until(lambda: not cluster.data_files(), "the data to be deleted", 5)
    # The checks print a stack with each complaint, and Spark's own native libraries draw some.
    output = app.output.read_text()
    assert "faro." not in output
    assert "handler modified" not in output


def native_threads(pid):
    names = []
    for path in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):
            names.append((path / "comm").read_text())
    return names.count("faro-io\n")
