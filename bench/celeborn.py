"""Apache Celeborn as a peer. It listens on every interface, so it belongs in a network namespace of its own."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness.servers import Server, free_port, running
from harness.systems import System

OPENED_PACKAGES = "java.lang java.lang.reflect java.io java.net java.nio java.util jdk.internal.misc sun.nio.ch"
# Its client polls every 50 ms by default, which would dominate short tasks.
TUNING = {
    "client.push.takeTaskWaitInterval": "2ms",
    "client.push.limit.inFlight.sleepInterval": "2ms",
}


def client_jar(tree: Path) -> Path | None:
    return next((tree / "client-spark/spark-3-shaded/target").glob("celeborn-client-*[0-9].jar"), None)


def jars_that_flink_lacks(tree: Path) -> list[Path]:
    """Its plugin needs Dropwizard's metrics, and does not bundle them."""
    return sorted((tree / "worker/target/scala-2.12/jars").glob("metrics-*.jar"))


@contextlib.contextmanager
def for_flink(tree: Path, version: str) -> Iterator[System]:
    """Celeborn 0.7 with one copy, which is all that its plugin for Flink keeps."""
    jar = next((tree / f"client-flink/flink-{version}-shaded/target").glob("celeborn-client-*[0-9].jar"), None)
    if not jar:
        raise SystemExit(f"--celeborn must name a tree in which flink-{version}-shaded is built, for the flink suite")
    with tuned(tree) as spark:
        conf = {
            "shuffle-service-factory.class": "org.apache.celeborn.plugin.flink.RemoteShuffleServiceFactory",
            "celeborn.client.flink.shuffle.fallback.policy": "NEVER",
            **{f"celeborn.{key}": spark.conf[f"spark.celeborn.{key}"] for key in ("master.endpoints", *TUNING)},
        }
        yield System(jar, conf, spark.servers)


@contextlib.contextmanager
def tuned(tree: Path, workers: int = 3) -> Iterator[System]:
    """Celeborn 0.7 with two replicas, from a source tree in which it is already built."""

    def server(role: str, folder: Path, port: int, conf: dict[str, object]) -> Server:
        properties = folder.with_suffix(".conf")
        properties.write_text("".join(f"celeborn.{key} {value}\n" for key, value in (common | conf).items()))
        command = [
            *("java", "-Xmx1g", "-XX:MaxDirectMemorySize=1g"),
            *("-Dio.netty.tryReflectionSetAccessible=true", "-Dio.netty.allocator.type=pooled"),
            *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_PACKAGES.split()),
            *("-cp", f"{tree}/{role}/target/classes:{tree}/{role}/target/scala-2.12/jars/*"),
            *(f"org.apache.celeborn.service.deploy.{role}.{role.title()}", "--properties-file", str(properties)),
        ]
        return Server(command, port, folder, {"CELEBORN_LOCAL_IP": "127.0.0.1", "CELEBORN_LOCAL_HOSTNAME": "127.0.0.1"})

    master = free_port()
    common: dict[str, object] = {"master.endpoints": f"127.0.0.1:{master}", **TUNING}
    with tempfile.TemporaryDirectory() as root:
        conf: dict[str, object] = {"master.host": "127.0.0.1", "master.port": master, "master.http.port": free_port()}
        servers = [server("master", Path(root, "master"), master, conf)]
        for index in range(workers):
            folder, http = Path(root, f"worker{index}"), free_port()
            conf = {
                **{f"worker.{service}.port": free_port() for service in ("rpc", "push", "fetch", "replicate")},
                "worker.http.port": http,
                "worker.storage.dirs": f"{folder}:disktype=SSD",
                "worker.monitor.disk.enabled": "false",
                "worker.graceful.shutdown.recoverPath": f"{folder}-recovery",
            }
            servers.append(server("worker", folder, http, conf))
        client = {**common, "client.push.replicate.enabled": "true", "client.spark.shuffle.fallback.policy": "NEVER"}
        system = System(
            client_jar(tree),
            {
                "spark.shuffle.manager": "org.apache.spark.shuffle.celeborn.SparkShuffleManager",
                "spark.shuffle.sort.io.plugin.class": "org.apache.spark.shuffle.celeborn.CelebornShuffleDataIO",
                "spark.sql.adaptive.localShuffleReader.enabled": "false",
                **{f"spark.celeborn.{key}": str(value) for key, value in client.items()},
            },
            servers,
        )
        with running(servers):
            time.sleep(5)  # Its workers listen before they have registered.
            yield system
