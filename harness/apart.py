"""One Spark job over TLS, with the driver, each executor, ZooKeeper and each worker in a network namespace of its own.

It takes root, and prints what it saw as JSON: `python -m harness.apart`.
"""

import contextlib
import json
import os
import tempfile
from pathlib import Path

from bench import network
from harness import systems
from harness.credentials import Credentials
from harness.driver import launch
from harness.rows import digest, noise
from harness.servers import running
from harness.waiting import until
from harness.zookeeper import zookeeper

ROWS = 300_000


def main() -> None:
    network.isolate()
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="faro-apart-")))
        keeper_host, *hosts = stack.enter_context(network.hosts(6, "10gbit"))
        executor_hosts, worker_hosts = hosts[:2], hosts[2:]
        credentials, keeper = Credentials(root / "keys"), stack.enter_context(zookeeper(keeper_host))
        flags = [*credentials.worker_flags, "--registry", keeper.url]
        workers = [systems.faro_worker(root / f"worker{index}", flags, host) for index, host in enumerate(worker_hosts)]
        stack.enter_context(running(workers))
        keeper.await_workers(len(workers))
        driver = stack.enter_context(launch(systems.DIST / systems.FARO_JAR, network.HUB))
        conf = systems.faro_settings([keeper.url]) | {"spark.faro.credentials": str(credentials.tenant)}
        spark = driver.session(stack.enter_context(driver.standalone(executor_hosts)), conf)
        until(lambda: spark.sparkContext.defaultParallelism == len(driver.executors()) == 2, "both executors")
        source = noise(spark, ROWS, 8)
        seen = {"written": digest(source), "read": digest(source.repartition(12, "w0"))}
        processes = [os.getpid(), *(each.pid for each in driver.executors())]
        processes += [server.process.pid for server in [keeper, *workers]]
        facts = {
            "namespaces": len({os.readlink(f"/proc/{pid}/ns/net") for pid in processes}),
            "sent_by_workers": [network.sent_bytes(host) for host in worker_hosts],
            "local_files": len(driver.shuffle_files()),
        }
        print(json.dumps(seen | facts))


if __name__ == "__main__":
    main()
