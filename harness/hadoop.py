"""A JVM with Hadoop in it, which submits jobs to the local runner or to a YARN mini-cluster of its own.

It ends when its standard input closes, so it and its containers never outlive the process that started it.
"""

import contextlib
import functools
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil
from py4j.java_gateway import GatewayParameters, JavaGateway, find_jar_path

from harness.systems import DIST, ROOT
from harness.waiting import until

NEWEST = "3.5.0"
JAR = "faro-mapreduce.jar"
TEST_JOBS = ROOT / "jvm/mapreduce/target/test-classes"

#: For a job on YARN, on a machine that may be very busy.
PATIENCE_S = 200

COLLECTOR = "mapreduce.job.map.output.collector.class"
CONSUMER = "mapreduce.job.reduce.shuffle.consumer.plugin.class"
AM_OPTIONS = "yarn.app.mapreduce.am.command-opts"

#: Has the local runner use two cores.
SIDE_BY_SIDE = {"mapreduce.local.map.tasks.maximum": "2", "mapreduce.local.reduce.tasks.maximum": "2"}

#: For JVMs that live for seconds.
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
#: Hadoop adds this by itself only from 3.4 on.
OPEN_JAVA_LANG = "--add-opens=java.base/java.lang=ALL-UNNAMED"

LOG_SETTINGS = """
log4j.rootLogger=WARN,file
log4j.logger.faro=INFO
log4j.appender.file=org.apache.log4j.FileAppender
log4j.appender.file.File={log}
log4j.appender.file.layout=org.apache.log4j.PatternLayout
log4j.appender.file.layout.ConversionPattern=%d{{HH:mm:ss.SSS}} %p %c{{1}}: %m%n
"""

#: Short waits between the steps of a job, and containers as large as they ask to be.
YARN = {
    "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "100",
    "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": "100",
    "yarn.scheduler.minimum-allocation-mb": "128",
    "yarn.scheduler.capacity.maximum-am-resource-percent": "1",
    "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",
    "yarn.nodemanager.delete.debug-delay-sec": "3600",
    "yarn.nodemanager.vmem-check-enabled": "false",
    "yarn.nodemanager.pmem-check-enabled": "true",
    "yarn.nodemanager.resource-monitor.interval-ms": "500",
    "yarn.minicluster.control-resource-monitoring": "true",
}


def faro_settings(addresses: Iterable[str], master_options: str = f"-Xmx1g {QUICK_START}") -> dict[str, str]:
    """A job's settings for these workers, with no fallback that could hide their failure."""
    return {
        COLLECTOR: "faro.mapreduce.FaroMapOutputCollector",
        CONSUMER: "faro.mapreduce.FaroShuffleConsumer",
        AM_OPTIONS: f"{master_options} faro.mapreduce.FaroAppMaster",
        "faro.cluster": ",".join(addresses),
        "faro.fallback": "false",
    }


def read_output(folder: Path) -> list[list[str]]:
    """The lines that each task wrote."""
    return [part.read_text().splitlines() for part in sorted(folder.glob("part-*"))]


class Job:
    def __init__(self, hadoop: "Hadoop", conf: Any, output: Path) -> None:
        self._hadoop, self._output, self._log_start = hadoop, output, len(hadoop.log())
        self.java = hadoop.jvm.org.apache.hadoop.mapreduce.Job.getInstance(conf)
        self.java.submit()
        self.id = str(self.java.getJobID().toString())

    def succeeds(self) -> bool:
        until(self.java.isComplete, f"{self.id} to end", PATIENCE_S)
        return bool(self.java.isSuccessful())

    def reaches(self, condition: Callable[[], object], what: str) -> None:
        """Waits for something that is to happen while it runs."""
        until(lambda: condition() or self.java.isComplete(), what, PATIENCE_S)
        assert condition(), f"{self.id} ended before {what}: {self.diagnostics()[-6000:]}"

    def output_folder(self) -> Path:
        """Waits for the job to succeed."""
        assert self.succeeds(), f"{self.diagnostics()[-6000:]}\n{self.log()[-6000:]}"
        return self._output

    def output(self) -> list[list[str]]:
        return read_output(self.output_folder())

    def counters(self) -> dict[str, int]:
        """Those that are not zero, by their names without their groups."""
        groups = self.java.getCounters().iterator()
        return {each.getName(): value for group in groups for each in group.iterator() if (value := each.getValue())}

    def events(self) -> list[tuple[str, str]]:
        """Each attempt that has ended on YARN, such as `m_000001_0`, with its latest status."""
        events = self.java.getTaskCompletionEvents(0, 1000)
        return [(each.getTaskAttemptId().toString().split("_", 3)[3], each.getStatus().name()) for each in events]

    def kill_attempt(self, attempt: str) -> None:
        self.java.killTask(self._attempt_id(attempt))

    def diagnostics(self) -> str:
        """What `hadoop jar` would print of its failures. The local runner only logs them."""
        if self.id.startswith("job_local"):
            # The runner marks a job as failed just before it says why.
            return until(lambda: f"LocalJobRunner: {self.id}" in self.log() and self.log(), "the job's failure") or ""
        failed = [self._attempt_id(attempt) for attempt, status in self.events() if status == "FAILED"]
        lines = [line for attempt in failed for line in self.java.getTaskDiagnostics(attempt)]
        return "\n".join([self.java.getStatus().getFailureInfo(), *lines])

    def log(self) -> str:
        """What its containers have logged or, under the local runner, the JVM since it was submitted."""
        logs = sorted(self._hadoop.home.glob(f"**/*logDir*/application{self.id.removeprefix('job')}/*/*"))
        return "".join(log.read_text(errors="replace") for log in logs) or self._hadoop.log()[self._log_start :]

    def processes(self, ending: str) -> list[psutil.Process]:
        """The JVMs of its containers that have an argument with this ending."""
        found = []
        for process in self._hadoop.process.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                ours = self.id.removeprefix("job") in process.cwd()
                if ours and process.name() == "java" and any(word.endswith(ending) for word in process.cmdline()):
                    found.append(process)
        return found

    def _attempt_id(self, attempt: str) -> Any:
        name = f"attempt{self.id.removeprefix('job')}_{attempt}"
        return self._hadoop.jvm.org.apache.hadoop.mapreduce.TaskAttemptID.forName(name)


class Hadoop:
    def __init__(self, home: Path, jvm: Any, process: psutil.Process, class_path: list[Path], jar: Path) -> None:
        self.home, self.jvm, self.process = home, jvm, process
        self._class_path, self._jar = class_path, jar
        self._folders = itertools.count()

    def log(self) -> str:
        return "".join(log.read_text(errors="replace") for log in self.home.glob("hadoop.log"))

    def new_folder(self) -> Path:
        """A path at which there is nothing yet."""
        return self.home / "data" / str(next(self._folders))

    def submit(self, conf: Mapping[str, str], source: Path, on_yarn: bool = False) -> Job:
        output = self.new_folder()
        paths = {
            "mapreduce.input.fileinputformat.inputdir": str(source),
            "mapreduce.output.fileoutputformat.outputdir": str(output),
        }
        return Job(self, self._configuration(paths | dict(conf), on_yarn), output)

    def terasort_tool(self, name: str, conf: Mapping[str, str], *arguments: object, on_yarn: bool = False) -> None:
        """Runs TeraGen, TeraChecksum, TeraSort or TeraValidate."""
        tool = getattr(self.jvm.org.apache.hadoop.examples.terasort, name)()
        # Without HDFS, a task looks in the job's working directory for the keys that TeraSort leaves by its output.
        tool.setConf(self._configuration({"mapreduce.job.working.dir": str(arguments[-1]), **conf}, on_yarn))
        words = self.jvm.org.apache.hadoop.util.StringUtils.getStrings(",".join(map(str, arguments)))
        if tool.run(words):
            raise RuntimeError(f"{name} failed: {self.log()[-3000:]}")

    def teragen(self, records: int, folder: Path) -> str:
        """Writes TeraSort's input, and returns the checksum of its records."""
        self.terasort_tool("TeraGen", {}, records, folder)
        return self._terasort_report(folder, "TeraChecksum")[0].strip()

    def teravalidate(self, folder: Path) -> str:
        """The checksum of TeraSort's records, if they are in order."""
        checksum, *errors = self._terasort_report(folder, "TeraValidate")
        if errors:
            raise ValueError(f"the output is not sorted: {errors[:3]}")
        return checksum.split()[1]

    def secret_key(self, tokens: Path, name: str) -> bytes:
        """One of the secrets in a container's file of credentials."""
        hadoop = self.jvm.org.apache.hadoop
        file, conf = self.jvm.java.io.File(str(tokens)), hadoop.conf.Configuration()
        return bytes(hadoop.security.Credentials.readTokenStorageFile(file, conf).getSecretKey(hadoop.io.Text(name)))

    def start_yarn(self) -> None:
        """Starts the mini-cluster now, and not with the first job that needs it."""
        self._configuration({}, on_yarn=True)

    @functools.cached_property
    def _yarn(self) -> Any:
        """The settings of a mini-cluster, which starts at first use. Jobs bring Faro's jar as `-libjars` would."""
        cluster = self.jvm.org.apache.hadoop.mapreduce.v2.MiniMRYarnCluster("yarn", 1)
        cluster.init(self._configuration(YARN | {"yarn.app.mapreduce.am.staging-dir": f"{self.home}/apps"}, False))
        cluster.start()
        conf = self.jvm.org.apache.hadoop.mapred.JobConf(cluster.getConfig())
        conf.set("yarn.is.minicluster", "false")
        conf.set("mapreduce.application.classpath", ",".join(map(str, self._class_path)))
        conf.set("tmpjars", self._jar.as_uri())
        # A jar that is already on the cluster's file system is not copied to where the wildcard would look.
        conf.set("mapreduce.client.libjars.wildcard", "false")
        if self.jvm.org.apache.hadoop.util.VersionInfo.getVersion().startswith("3.3."):
            conf.set("yarn.app.mapreduce.am.admin-command-opts", f"-XX:+IgnoreUnrecognizedVMOptions {OPEN_JAVA_LANG}")
        return conf

    def _terasort_report(self, folder: Path, tool: str) -> list[str]:
        report = self.new_folder()
        self.terasort_tool(tool, SIDE_BY_SIDE, folder, report)
        return read_output(report)[0]

    def _configuration(self, settings: Mapping[str, str], on_yarn: bool) -> Any:
        configuration = self.jvm.org.apache.hadoop.mapred.JobConf
        conf = configuration(self._yarn) if on_yarn else configuration()
        for key, value in (self._common() | dict(settings)).items():
            conf.set(key, value)
        return conf

    def _common(self) -> dict[str, str]:
        return {
            "hadoop.tmp.dir": str(self.home / "tmp"),
            "mapreduce.jobtracker.staging.root.dir": str(self.home / "staging"),
            "mapreduce.client.progressmonitor.pollinterval": "20",
            "mapreduce.client.completion.pollinterval": "20",
            "mapreduce.client.genericoptionsparser.used": "true",
        }


@contextlib.contextmanager
def launch(
    version: str = NEWEST, options: str = f"-Xmx2g {QUICK_START}", dist: Path = DIST, java: str = "java"
) -> Iterator[Hadoop]:
    """`version` is that of an ordinary distribution, or `client-VERSION` for the shaded client."""
    jars = ROOT / f".build/hadoop-{version}"
    if not (jars / "installed").exists():
        raise FileNotFoundError(f"Hadoop is not installed: run `make {jars.relative_to(ROOT)}/installed`")
    with tempfile.TemporaryDirectory(prefix="faro-hadoop-") as folder:
        home, class_path = Path(folder), [jars / "*", TEST_JOBS]
        (home / "log4j.properties").write_text(LOG_SETTINGS.format(log=home / "hadoop.log"))
        command = [
            *(sys.executable, "-m", "harness.tether", java, *options.split()),
            *("-XX:+IgnoreUnrecognizedVMOptions", OPEN_JAVA_LANG, f"-Djava.io.tmpdir={home}"),
            f"-Dlog4j.configuration={(home / 'log4j.properties').as_uri()}",
            *("-cp", os.pathsep.join(map(str, [*class_path, dist / JAR, find_jar_path()]))),
            *("py4j.GatewayServer", "--die-on-broken-pipe", "--enable-auth", "0"),
        ]
        with (
            (home / "stderr.log").open("w") as errors,
            subprocess.Popen(
                command,
                cwd=home,
                env=os.environ | {"PYTHONPATH": str(ROOT)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            ) as tether,
        ):
            assert tether.stdout
            port, token = int(tether.stdout.readline()), tether.stdout.readline().strip()
            gateway = JavaGateway(gateway_parameters=GatewayParameters(port=port, auth_token=token))
            (process,) = psutil.Process(tether.pid).children()
            try:
                yield Hadoop(home, gateway.jvm, process, class_path, dist / JAR)
            finally:
                gateway.close()
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
