"""A master against 1,500 workers that are registered in one real ZooKeeper server. `--scale` multiplies the workers.

The workers are real, each with a loopback port and a session of its own, but they share one process with the master and
its tasks, and have 48 MiB and a disk in memory. They are in three zones, and have no credentials. The program is
`tests/cluster/examples/scale.rs`, built as the tests are, with little optimization. No Spark runs.

`master`: the worst of 10 starts, up to the first placed shuffle, and of 100 placements of 100,000 partitions.
`release`: one such shuffle, with data on every slot. In `release-cut-off` the master can reach only ZooKeeper.
`application`, `shuffle`: ZooKeeper's own counts for one of each from start to end, as the mean of 10.
`failure`: a worker of a shuffle's only slot is killed, and then 10,000 writers in 200 executors push at once.
"""

import subprocess
from collections.abc import Iterator

from bench.model import Figure, Options, Result, Suite
from bench.rig import FARO
from harness.systems import ROOT

WORKERS = 1500


def run(_system: str, options: Options) -> Iterator[Result]:
    build = ["cargo", "build", "--quiet", "--target-dir", "target", "--workspace", "--example", "scale"]
    subprocess.run(build, cwd=ROOT, check=True)
    printed = subprocess.check_output([ROOT / "target/debug/examples/scale", str(options.scaled(WORKERS))], text=True)
    jobs: dict[str, dict[Figure, float]] = {}
    for job, figure, value in (line.split("\t") for line in printed.splitlines()):
        jobs.setdefault(job, {})[Figure[figure]] = float(value)
    return (Result(job, "", figures) for job, figures in jobs.items() if options.wants(job))


SUITE = Suite(__doc__, run, only_systems=(FARO,))
