"""A Spark driver's JVM, which runs one session at a time.

Each JVM has a Spark home of its own, so its logs and scratch files are apart from any other's and go when it does.
Only the class path is fixed at launch: no setting of one session reaches the next.
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from harness.servers import LOOPBACK, Host, Server, free_port, running

LOG_SETTINGS = """
rootLogger.level = warn
rootLogger.appenderRef.file.ref = file
logger.plugin.name = org.apache.spark.shuffle.faro
logger.plugin.level = info
logger.faro.name = faro
logger.faro.level = info
appender.file.type = File
appender.file.name = file
appender.file.fileName = {log}
appender.file.layout.type = PatternLayout
appender.file.layout.pattern = %d{{HH:mm:ss.SSS}} %pid %p %c{{1}}: %m%n%ex
"""


def host_env(host: Host) -> dict[str, str]:
    """Makes every Spark service listen on this address alone."""
    return {"SPARK_LOCAL_IP": host.address, "SPARK_LOCAL_HOSTNAME": host.address}


class Driver:
    def __init__(self, home: Path, jar: Path | None, host: Host) -> None:
        self.home = home
        self.scratch = home / "scratch"
        self._jar = jar
        self._host = host
        self._session: SparkSession | None = None
        self._settings: dict[str, str] = {}

    def session(self, master: str, conf: Mapping[str, str]) -> SparkSession:
        """The running session if it has exactly these settings, or else a new one in its place."""
        settings = {"spark.master": master, "spark.ui.showConsoleProgress": "false", "spark.ui.port": "0", **conf}
        if self._jar:
            settings["spark.executor.extraClassPath"] = str(self._jar)
        if self._session is None or settings != self._settings:
            self.stop_session()
            self._session = SparkSession.Builder().config(map=dict(settings)).getOrCreate()
            self._settings = settings
        return self._session

    def stop_session(self) -> None:
        if self._session is not None:
            self._session.stop()
            self._session = None

    def log(self) -> str:
        """Warnings, errors and Faro's own lines, from the driver and its executors, over all sessions."""
        return (self.home / "spark.log").read_text(errors="replace")

    def shuffle_files(self) -> list[Path]:
        """The data files of Spark's own shuffle that are on the executors' disks."""
        # Unlike a glob, a walk tolerates folders that Spark removes meanwhile.
        found = (Path(folder, name) for folder, _, names in os.walk(self.scratch) for name in names)
        return [path for path in found if path.match("shuffle_*.data")]

    def executors(self) -> list[psutil.Process]:
        found = []
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if "org.apache.spark.executor.CoarseGrainedExecutorBackend" in process.cmdline():
                    found.append(process)
        return found

    @contextlib.contextmanager
    def standalone(self, hosts: Sequence[Host]) -> Iterator[str]:
        """A Spark cluster with one core on each of `hosts`, for what `local-cluster` cannot do. Yields its URL."""

        def daemon(role: str, name: str, host: Host, *arguments: str) -> Server:
            port = free_port()
            command = [
                *(str(self.home / "bin/spark-class"), f"org.apache.spark.deploy.{role}.{role.title()}"),
                *("--host", host.address, "--port", str(port), "--webui-port", "0", *arguments),
            ]
            options = "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1"
            return Server(command, port, self.home / name, host_env(host) | {"SPARK_DAEMON_JAVA_OPTS": options}, host)

        master = daemon("master", "master", self._host)
        url = f"spark://{master.address}"
        nodes = [daemon("worker", f"node{i}", host, "-c", "1", "-m", "4g", url) for i, host in enumerate(hosts)]
        with running([master, *nodes]):
            try:
                yield url
            finally:
                self.stop_session()


@contextlib.contextmanager
def launch(jar: Path | None, host: Host = LOOPBACK) -> Iterator[Driver]:
    """Starts the JVM with a shuffle plugin on its class path. PySpark allows a process one at a time."""
    with tempfile.TemporaryDirectory(prefix="faro-spark-", ignore_cleanup_errors=True) as folder:
        driver = Driver(Path(folder), jar, host)
        furnish(driver.home)
        env = host_env(host) | {
            "SPARK_HOME": folder,
            "SPARK_CONF_DIR": f"{folder}/conf",
            "SPARK_LOCAL_DIRS": str(driver.scratch),
            "SPARK_SCALA_VERSION": "2.13" if spark_version() >= (4, 0) else "2.12",
            "PYSPARK_PYTHON": sys.executable,
        }
        with mock.patch.dict(os.environ, env):
            conf = SparkConf(loadDefaults=False).set("spark.sql.warehouse.dir", f"{folder}/warehouse")
            if jar:
                conf.set("spark.driver.extraClassPath", str(jar))
            SparkContext._ensure_initialized(conf=conf)
            try:
                yield driver
            finally:
                try:
                    driver.stop_session()
                finally:
                    _end_jvm()


def spark_version() -> tuple[int, ...]:
    return tuple(int(part) for part in pyspark.__version__.split(".")[:2])


def furnish(home: Path) -> None:
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).with_name(part))
    for part in ("conf", "scratch"):
        (home / part).mkdir()
    (home / "conf/log4j2.properties").write_text(LOG_SETTINGS.format(log=home / "spark.log"))


def _end_jvm() -> None:
    gateway: Any = SparkContext._gateway
    SparkContext._gateway = SparkContext._jvm = None
    gateway.shutdown()
    # The JVM exits when its input ends.
    gateway.proc.stdin.close()
    gateway.proc.wait(60)
