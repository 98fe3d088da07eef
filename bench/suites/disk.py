"""1,000 maps write hashes to 10,000 partitions; one copy is ten times the memory of the three 64 MiB workers.

The shuffle's files are dropped from the page cache once, between the maps and the reducers, and reads are counted
from then on: at the device that holds the temporary folder, and as system calls, which include some reads of sockets.
`--scale` multiplies the maps and the rows alike.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench import rig
from bench.model import Figure, Options, Result, Suite
from harness.rows import NOISE_ROW_BYTES, StagedJob, noise
from harness.servers import MIB

WORKER_MIB = 64
ROWS = 10 * 3 * WORKER_MIB * MIB // NOISE_ROW_BYTES
SECTOR_BYTES = 512


def device_counters() -> Path:
    device = os.stat(tempfile.gettempdir()).st_dev
    counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat")
    if not counters.exists():
        raise SystemExit(f"{tempfile.gettempdir()} is not directly on a block device: set TMPDIR to a folder that is.")
    return counters


def evict(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def counters(on: rig.Rig, device: Path) -> dict[Figure, float]:
    reads, _merged, sectors = map(int, device.read_text().split()[:3])
    readers = on.driver.executors() + [psutil.Process(server.process.pid) for server in on.system.servers]
    return {
        Figure.DEVICE_READS: reads,
        Figure.DEVICE_READ: sectors * SECTOR_BYTES / rig.MB,
        Figure.READ_CALLS: sum(reader.io_counters().read_count for reader in readers),
        Figure.REDUCE_WALL: time.monotonic(),
    }


def run(system: str, options: Options) -> Iterator[Result]:
    device, maps = device_counters(), options.scaled(1000)
    with rig.start(system, options, {}, faro_flags=["--memory", f"{WORKER_MIB}MiB"]) as on:
        began = time.monotonic()
        job = StagedJob(noise(on.spark, options.scaled(ROWS), maps).repartition(10_000, "w0"))
        map_wall = time.monotonic() - began
        for folder in (on.driver.scratch, *(server.folder for server in on.system.servers)):
            evict(folder)
        before = counters(on, device)
        checked = job.digest()
        spent = {figure: now - before[figure] for figure, now in counters(on, device).items()}
        yield Result(f"{maps}x10000", checked, spent | {Figure.MAP_WALL: map_wall} | on.peaks())


SUITE = Suite(__doc__, run, takes_celeborn=False)
