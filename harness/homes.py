"""A Spark home made of any release's jars, for Java programs on any JDK. It needs no PySpark."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.releases import COMPAT, Release
from harness.servers import LOOPBACK, Server, free_port
from harness.systems import ROOT

LOG4J1 = """
log4j.rootLogger = WARN, console
log4j.logger.org.apache.spark.shuffle.faro = INFO
log4j.appender.console = org.apache.log4j.ConsoleAppender
log4j.appender.console.target = System.err
log4j.appender.console.layout = org.apache.log4j.SimpleLayout
"""
LOG4J2 = """
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
logger.plugin.name = org.apache.spark.shuffle.faro
logger.plugin.level = info
appender.console.type = Console
appender.console.name = console
appender.console.target = SYSTEM_ERR
"""
#: These programs end before the optimizing compiler or a parallel collector could pay for itself.
QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
#: A driver whose test was killed would otherwise retry for ever. Its executors end when it does.
DIE_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"]


def java_home(version: int) -> Path:
    """Where `make test-all` installs this JDK."""
    return (ROOT / f".build/jdk-{version}/bin/java").resolve().parents[1]


class Home:
    def __init__(self, folder: Path, release: Release, jars: Sequence[Path], java: int) -> None:
        self.folder = folder
        self.scratch = folder / "scratch"
        self.classes = folder / "classes"
        self._java = str(java_home(java) / "bin/java")
        self._path = str(folder / "jars/*")
        self._env = {
            "JAVA_HOME": str(java_home(java)),
            "SPARK_HOME": str(folder),
            "SPARK_CONF_DIR": str(folder / "conf"),
            "SPARK_LOCAL_DIRS": str(self.scratch),
            "SPARK_SCALA_VERSION": release.scala_binary,
            "SPARK_LOCAL_IP": LOOPBACK.address,
            "SPARK_LOCAL_HOSTNAME": LOOPBACK.address,
        }
        for part in ("jars", "conf", "scratch", "classes"):
            (folder / part).mkdir()
        for jar in (*jars, release.jar):
            (folder / "jars" / jar.name).symlink_to(jar)
        (folder / "conf/log4j.properties").write_text(LOG4J1)
        (folder / "conf/log4j2.properties").write_text(LOG4J2)

    def compile(self, program: str) -> None:
        """Puts one of the programs in `COMPAT` on the class path."""
        options = ["-J-XX:TieredStopAtLevel=1", "--release", "8", "-nowarn", "-proc:none", "-cp", self._path]
        subprocess.run(["javac", *options, "-d", self.classes, COMPAT / f"{program}.java"], check=True)
        subprocess.run(["jar", "cf", self.folder / f"jars/{program}.jar", "-C", self.classes, "."], check=True)

    @contextlib.contextmanager
    def submit(self, program: str, conf: Mapping[str, str], *arguments: str) -> Iterator[subprocess.Popen[str]]:
        """Runs a program as `spark-submit` does. It ends, with its executors, when the context does."""
        options = {f"spark.{role}.extraJavaOptions": QUICK for role in ("driver", "executor")}
        settings = [part for key, value in {**options, **conf}.items() for part in ("--conf", f"{key}={value}")]
        jar = str(self.folder / f"jars/{program}.jar")
        command = self._command("SparkSubmit", *settings, "--class", program, jar, *arguments)
        with (
            (self.folder / "driver.log").open("w") as log,
            subprocess.Popen(
                [*DIE_WITH_PARENT, *command],
                cwd=self.folder,
                env=os.environ | self._env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            ) as process,
        ):
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def shuffle_service(self) -> Server:
        """This release's external shuffle service, with nothing of Faro's configured."""
        port = free_port()
        java, *rest = self._command("ExternalShuffleService")
        command = [*DIE_WITH_PARENT, java, *QUICK.split(), f"-Dspark.shuffle.service.port={port}", *rest]
        return Server(command, port, self.folder / "service", self._env)

    def log(self) -> str:
        return (self.folder / "driver.log").read_text(errors="replace")

    def shuffle_files(self) -> list[Path]:
        """The data files of maps that are on the executors' disks."""
        return list(self.scratch.rglob("shuffle_*.data"))

    def _command(self, main: str, *arguments: str) -> list[str]:
        """What Spark's launcher would run, with the options that it gives the JVM."""
        launcher = [self._java, "-cp", self._path, "org.apache.spark.launcher.Main", f"org.apache.spark.deploy.{main}"]
        printed = subprocess.check_output([*launcher, *arguments], env=os.environ | self._env, text=True)
        return printed.removeprefix("\0\n").split("\0")[:-1]
