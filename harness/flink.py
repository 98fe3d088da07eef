"""Standalone Flink clusters of separate processes, and the jobs of jvm/flink/src/test on them."""

import contextlib
import functools
import json
import os
import re
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.homes import DIE_WITH_PARENT
from harness.servers import free_port
from harness.systems import DIST, ROOT
from harness.waiting import until

VERSIONS = ("1.20", "2.3")
FARO_JAR = "faro-flink.jar"
FARO_FACTORY = "faro.flink.FaroShuffleServiceFactory"
JOBS = ROOT / "jvm/flink/target/test-classes"
JOB_MANAGER = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"
TASK_MANAGER = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"

#: For JVMs that have to start soon and need not be fast.
QUICK = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")

#: A job's settings with which the scheduler chooses each consumer's parallelism from its input's size.
UNDECIDED = {
    "parallelism.default": -1,
    "execution.batch.adaptive.auto-parallelism.enabled": True,
}

#: What Flink's default configuration opens, as far as these jobs need it.
OPENED = "java.lang java.lang.reflect java.io java.net java.nio java.text java.time java.util java.util.concurrent"
JAVA = [
    *DIE_WITH_PARENT,
    "java",
    "-XX:+IgnoreUnrecognizedVMOptions",
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in [*OPENED.split(), "sun.nio.ch"]),
    "--add-exports=java.base/sun.net.util=ALL-UNNAMED",
    f"-Dlog4j.configurationFile={Path(__file__).with_name('flink-log4j.properties')}",
]

Settings = Mapping[str, object]


def home(version: str) -> Path:
    found = next((ROOT / f".build/flink-{version}").glob("lib/*/site-packages/pyflink"), None)
    if not found:
        raise FileNotFoundError(f"Flink {version} is missing: run `make .build/flink-{version}/installed`")
    return found


def class_path(version: str, first: Iterable[Path] = ()) -> str:
    return os.pathsep.join(map(str, [*first, JOBS, *sorted((home(version) / "lib").glob("*.jar"))]))


def faro_settings(addresses: Iterable[str]) -> dict[str, object]:
    """Flink's settings for these workers, with no fallback that could hide their failure."""
    return {"shuffle-service-factory.class": FARO_FACTORY, "faro.cluster": ",".join(addresses), "faro.fallback": False}


@functools.cache
def task_manager_memory(version: str, config: str) -> tuple[list[str], list[str]]:
    """The JVM's flags and Flink's for the memory settings in `config`, as Flink's own scripts work them out."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(config)
        path = class_path(version, [home(version) / "bin/bash-java-utils.jar"])
        tool = ["org.apache.flink.runtime.util.bash.BashJavaUtils", "GET_TM_RESOURCE_PARAMS", "--configDir", folder]
        output = subprocess.run([*JAVA, *QUICK, "-cp", path, *tool], check=True, capture_output=True, text=True).stdout
    jvm, flink = (line.partition(":")[2].split() for line in output.splitlines() if line.startswith("BASH_JAVA_UTILS"))
    return jvm, flink


class Process:
    """A JobManager or a TaskManager."""

    def __init__(self, command: Sequence[str], log: Path) -> None:
        self._log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(command, stdout=file, stderr=file)

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def is_alive(self) -> bool:
        return self.popen.poll() is None

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()


@dataclass
class Cluster:
    """A session cluster on loopback, with whichever processes have been started."""

    version: str
    folder: Path
    settings: Settings
    #: What comes before Flink's own jars on the class path.
    jars: Sequence[Path]
    jvm_flags: Sequence[str]

    def __post_init__(self) -> None:
        self.port = free_port()
        self.job_manager: Process | None = None
        self.task_managers: list[Process] = []
        hosts = ("jobmanager.rpc.address", "jobmanager.bind-host", "rest.address", "rest.bind-address")
        settings = {
            **dict.fromkeys([*hosts, "taskmanager.host", "taskmanager.bind-host"], "127.0.0.1"),
            "jobmanager.rpc.port": free_port(),
            "rest.port": self.port,
            "io.tmp.dirs": str(self.folder),
            "web.tmpdir": str(self.folder),
            # For how long the REST interface repeats an answer.
            "web.refresh-interval": 20,
            "taskmanager.memory.process.size": "1728m",
            **self.settings,
        }
        lines = [f"{key}: {json.dumps(value)}\n" for key, value in settings.items()]
        self._memory = "".join(line for line in lines if line.startswith(("taskmanager.memory.", "taskmanager.number")))
        (self.folder / "config.yaml").write_text("".join(lines))

    def start_job_manager(self) -> Process:
        self.job_manager = self._start("jobmanager", ["-Xmx1g"], JOB_MANAGER, [])
        return self.job_manager

    def start_task_manager(self) -> Process:
        jvm, flink = task_manager_memory(self.version, self._memory)
        name = f"taskmanager{len(self.task_managers)}"
        self.task_managers.append(self._start(name, jvm, TASK_MANAGER, [*flink, f"-Dtaskmanager.resource-id={name}"]))
        return self.task_managers[-1]

    def await_ready(self) -> None:
        """Returns once the JobManager knows exactly the TaskManagers that are alive."""

        def is_ready() -> bool:
            assert self.job_manager
            assert self.job_manager.is_alive(), self.job_manager.log()[-3000:]
            with contextlib.suppress(OSError):
                return bool(self.get("overview")["taskmanagers"] == sum(map(Process.is_alive, self.task_managers)))
            return False

        until(is_ready, "Flink to start", within_s=120)

    def get(self, path: str, method: str = "GET") -> Any:
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}/{path}", method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
            return json.load(answer)

    def processes(self) -> list[Process]:
        return [*([self.job_manager] if self.job_manager else []), *self.task_managers]

    def log(self) -> str:
        return "".join(process.log() for process in self.processes())

    def _start(self, name: str, jvm: Sequence[str], main: str, arguments: Sequence[str]) -> Process:
        java = [*JAVA, *self.jvm_flags, *jvm, f"-Djava.io.tmpdir={self.folder}"]
        program = ["-cp", class_path(self.version, self.jars), main, "--configDir", str(self.folder), *arguments]
        return Process([*java, *program], self.folder / f"{name}.log")


@contextlib.contextmanager
def unstarted(
    version: str,
    settings: Settings,
    jars: Sequence[Path] = (DIST / FARO_JAR,),
    jvm_flags: Sequence[str] = QUICK,
) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="faro-flink-") as folder:
        made = Cluster(version, Path(folder), settings, jars, jvm_flags)
        try:
            yield made
        finally:
            for process in made.processes():
                process.kill()


@contextlib.contextmanager
def cluster(version: str, settings: Settings, task_managers: int = 1, **options: Any) -> Iterator[Cluster]:
    """A running cluster. The `options` are those of `unstarted`."""
    with unstarted(version, settings, **options) as made:
        made.start_job_manager()
        for _ in range(task_managers):
            made.start_task_manager()
        made.await_ready()
        yield made


@dataclass
class Job:
    cluster: Cluster
    id: str

    def get(self, path: str = "") -> Any:
        return self.cluster.get(f"jobs/{self.id}/{path}".rstrip("/"))

    def has_ended(self) -> bool:
        return self.get("status")["status"] in ("FINISHED", "FAILED", "CANCELED")

    def wait(self, within_s: float = 60) -> str:
        """The state in which it ends."""
        until(self.has_ended, "the job to end", within_s)
        return str(until(lambda: (job := self.get())["end-time"] > 0 and job["state"], "the job's record"))

    def digest(self, within_s: float = 60) -> dict[str, int]:
        """Its accumulators, once it has finished."""
        assert self.wait(within_s) == "FINISHED", re.sub(r"\tat (?!faro).*\n", "", "\n".join(self.failures()))
        return {each["name"]: int(each["value"]) for each in self.get("accumulators")["user-task-accumulators"]}

    def cancel(self) -> None:
        self.cluster.get(f"jobs/{self.id}?mode=cancel", "PATCH")

    def failures(self) -> list[str]:
        """The exception behind each failover."""
        return [entry["stacktrace"] for entry in self.get("exceptions")["exceptionHistory"]["entries"]]

    def cause(self) -> str:
        """Why it failed, as its client is told."""
        result = until(lambda: self.get("execution-result").get("job-execution-result"), "the job's result")
        return str(result["failure-cause"]["stack-trace"])

    def tasks(self, name: str) -> list[dict[str, Any]]:
        """The tasks of the vertices that have `name` in theirs."""
        vertices = [vertex["id"] for vertex in self.get()["vertices"] if name in vertex["name"]]
        return [task for vertex in vertices for task in self.get(f"vertices/{vertex}")["subtasks"]]

    def attempts(self, name: str) -> list[int]:
        """How often each of those tasks has been started."""
        return [task["attempt"] + 1 for task in self.tasks(name)]


class Submitter:
    """One client JVM, for any number of jobs and clusters of its version."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def submit(self, on: Cluster, job: str, settings: Settings | None = None, **arguments: object) -> Job:
        """In batch mode, at parallelism 4 and with no restarts, unless `settings` say otherwise."""
        pairs = {
            "execution.target": "remote",
            "rest.address": "127.0.0.1",
            "rest.port": on.port,
            "execution.runtime-mode": "BATCH",
            "parallelism.default": 4,
            "execution.batch.adaptive.auto-parallelism.enabled": False,
            "restart-strategy.type": "none",
            **(settings or {}),
            **arguments,
        }
        assert self._process.stdin
        assert self._process.stdout
        words = [job, *(f"{key}={' '.join(str(value).split())}" for key, value in pairs.items())]
        print("\t".join(words), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline().strip()
        if not answer or answer.startswith("!"):
            raise RuntimeError(f"{job} was not submitted: " + answer.replace("\t", "\n")[:6000])
        return Job(on, answer)


@contextlib.contextmanager
def submitter(version: str) -> Iterator[Submitter]:
    with tempfile.TemporaryDirectory(prefix="faro-flink-client-") as folder:
        java = [*JAVA, *QUICK, "-Xmx1g", f"-Djava.io.tmpdir={folder}"]
        command = [*java, "-cp", class_path(version), "faro.flink.jobs.Submitter"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True) as process:
            try:
                yield Submitter(process)
            finally:
                process.kill()
