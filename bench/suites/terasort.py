"""The library's TeraSort example on the local store, against GNU sort with LC_ALL=C.

Each sorts the same 10 GB of random 100-byte lines from a file to a file, with 512 MiB and every core. The input has
just been written and synced, so it is in the page cache as far as that has room. Each output is checked for its order,
and for the input's count and checksum. The example writes its output with direct I/O, which GNU sort cannot. The
suite takes 30 GB of disk.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.model import Figure, Options, Result, Suite
from bench.rig import FARO, GNU_SORT
from harness.systems import ROOT

EXAMPLE = ROOT / "target/release/examples/terasort"
BYTES = 10 * 10**9
MEMORY_MIB = 512


def measure(command: list[str | Path]) -> dict[Figure, float]:
    began = time.monotonic()
    with subprocess.Popen(command, env=os.environ | {"LC_ALL": "C"}) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return {
        Figure.WALL: time.monotonic() - began,
        Figure.USER_CPU: usage.ru_utime,
        Figure.KERNEL_CPU: usage.ru_stime,
        Figure.PROCESS_PEAK: usage.ru_maxrss / 1024,
    }


def run(system: str, options: Options) -> Iterator[Result]:
    cores = len(os.sched_getaffinity(0))
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.out) as folder:
        source, target = Path(folder, "input"), Path(folder, "output")
        subprocess.run([EXAMPLE, "generate", source, f"--size={options.scaled(BYTES)}"], check=True)
        os.sync()
        if system == GNU_SORT:
            figures = measure(["sort", f"-S{MEMORY_MIB}M", f"--parallel={cores}", "-T", folder, "-o", target, source])
        else:
            figures = measure([EXAMPLE, "sort", source, target, f"--memory={MEMORY_MIB}MiB", "--direct"])
        verdict = subprocess.check_output([EXAMPLE, "validate", source, target], text=True)
    yield Result("terasort", verdict.strip(), figures)


SUITE = Suite(__doc__, run, only_systems=(GNU_SORT, FARO), runs_spark=False)
