"""Spark finds workers, and tasks find the master, at IPv6 addresses."""

import pytest

from harness import systems
from harness.rows import digest, keyed
from harness.servers import Host, Server, free_port, running


@pytest.mark.slow
def test_a_job_runs_over_ipv6_alone(driver, tmp_path):
    def worker(folder):
        port = free_port()
        command = [str(systems.DIST / "faro"), "worker", "--listen", f"[::1]:{port}", "--dir", str(folder)]
        return Server([*command, "--advertise", "::1"], port, folder, host=Host("::1"))

    workers = [worker(tmp_path / f"worker{index}") for index in range(2)]
    with running(workers):
        conf = systems.faro_settings(f"[::1]:{worker.port}" for worker in workers)
        spark = driver.session("local[2]", conf | {"spark.driver.host": "[::1]", "spark.driver.bindAddress": "[::1]"})
        source = keyed(spark, 1000, maps=2)
        assert digest(source.repartition(4, "k")) == digest(source)
        assert "the master listens on [::1]:" in driver.log()
        driver.stop_session()
