"""`faro.configure` in programs of their own, started in each of the ways that users start them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import systems
from harness.driver import Driver, furnish, host_env, spark_version
from harness.homes import DIE_WITH_PARENT, QUICK
from harness.servers import LOOPBACK

pytestmark = pytest.mark.pyspark

JOB = Path(__file__).with_name("job.py")
TWO_PROCESSES = "local-cluster[1,1,1024]"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A Spark home whose defaults set both class paths, and the module as a wheel installs it."""
    site = tmp_path / "my site"
    shutil.copytree(systems.ROOT / "python", site)
    (site / "faro/jars").mkdir()
    shutil.copy(systems.DIST / systems.FARO_JAR, site / "faro/jars")
    furnish(tmp_path)
    settings = "spark.{0}.extraClassPath /own-{0}.jar\nspark.{0}.extraJavaOptions {1}\n"
    defaults = "".join(settings.format(role, QUICK) for role in ("driver", "executor"))
    (tmp_path / "conf/spark-defaults.conf").write_text(defaults)
    env = host_env(LOOPBACK) | {
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": site,
        "SPARK_CONF_DIR": tmp_path / "conf",
        "SPARK_HOME": tmp_path,
        "SPARK_SCALA_VERSION": "2.13" if spark_version() >= (4, 0) else "2.12",
    }
    for key, value in env.items():
        monkeypatch.setenv(key, os.fspath(value))
    return tmp_path


@pytest.fixture(scope="module")
def cluster():
    with systems.faro([LOOPBACK] * 2) as workers:
        yield workers.conf["spark.faro.cluster"]


def run(home, *command):
    """What the job says of itself, having shuffled through Faro with the user's class paths in place."""
    done = subprocess.run([*DIE_WITH_PARENT, *command], cwd=home, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    said = dict(line.partition(" ")[::2] for line in done.stdout.splitlines())
    assert said["manager"] == "FaroShuffleManager"
    assert said["driver"].startswith("/own-")
    assert said["executors"].startswith("/own-executor.jar:")
    return said


def test_a_plain_program_shuffles_through_the_workers(home, cluster):
    assert run(home, sys.executable, JOB, "--master=local[2]", "--cluster", cluster)["cluster"] == cluster


@pytest.mark.slow
def test_executors_get_the_jar_when_the_launchers_arguments_have_a_class_path(home, monkeypatch):
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", "--driver-class-path /own-flag.jar pyspark-shell")
    assert run(home, sys.executable, JOB, "--master", TWO_PROCESSES)["driver"].startswith("/own-flag.jar:")


@pytest.mark.slow
@pytest.mark.parametrize("master", ["local[2]", TWO_PROCESSES])
def test_the_jvm_of_spark_submit_takes_the_jar(home, cluster, master):
    assert "faro-spark" not in run(home, "bin/spark-submit", "--master", master, JOB, "--cluster", cluster)["driver"]


@pytest.mark.slow
def test_the_jvm_of_an_earlier_session_takes_the_jar(home):
    assert "faro-spark" not in run(home, sys.executable, JOB, "--master=local[2]", "--second")["driver"]


@pytest.mark.slow
def test_a_standalone_cluster_needs_nothing_of_faros(home, cluster):
    with Driver(home, None, LOOPBACK).standalone([LOOPBACK]) as master:
        assert run(home, sys.executable, JOB, "--master", master, "--cluster", cluster)["cluster"] == cluster
