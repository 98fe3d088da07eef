"""Bytes per copy of the core jobs, counted in files.

For Faro that is everything in the workers' folders after SIGTERM has made them flush, divided by the two copies. For
Spark it is the data files alone, without their indexes and checksums.
"""

import signal
from collections.abc import Iterator

from bench import rig, workloads
from bench.model import Figure, Options, Result, Suite
from harness.rows import digest
from harness.spark import Stages, settings
from harness.systems import DEFAULT_COPIES

# Spark would otherwise delete a finished shuffle at any moment, before it is counted.
KEEP_SHUFFLES = {"spark.cleaner.referenceTracking": "false"}


def bytes_per_copy(on: rig.Rig) -> float:
    if not on.system.servers:
        return sum(path.stat().st_size for path in on.driver.shuffle_files())
    for worker in on.system.servers:
        if status := worker.stop(signal.SIGTERM):
            raise RuntimeError(f"a worker exited with status {status} in place of flushing: {worker.log()[-800:]}")
    copies = int(on.spark.conf.get("spark.faro.replicas", None) or DEFAULT_COPIES)
    return sum(worker.stored_bytes() for worker in on.system.servers) / copies


def run(system: str, options: Options) -> Iterator[Result]:
    for name, work in workloads.chosen(options).items():
        with rig.start(system, options, workloads.CONF | KEEP_SHUFFLES) as on, settings(on.spark, work.conf):
            stages = Stages(on.spark)
            checked = digest(work.query(on.spark))
            written = stages.total("shuffleWriteBytes")
            yield Result(name, checked, {Figure.STORED: bytes_per_copy(on) / rig.MB, Figure.WRITTEN: written / rig.MB})


SUITE = Suite(__doc__, run, takes_celeborn=False)
