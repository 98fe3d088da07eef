"""The benchmarks' command line."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from bench import celeborn
from bench.model import Options
from bench.rig import CELEBORN, FARO, FLINK, GNU_SORT, HADOOP, SPARK, TITLES
from bench.suites import (
    commands,
    core,
    crowd,
    disk,
    fairness,
    flink,
    links,
    mapreduce,
    scale,
    scaling,
    stored,
    terasort,
    tls,
    tpch,
    varied,
    watching,
)
from harness.driver import spark_version
from harness.systems import DIST, FARO_JAR, ROOT

SUITES = {
    "core": core.SUITE,
    "tpch": tpch.SUITE,
    "varied": varied.SUITE,
    "scaling": scaling.SUITE,
    "scale": scale.SUITE,
    "stored": stored.SUITE,
    "disk": disk.SUITE,
    "fairness": fairness.SUITE,
    "links": links.SUITE,
    "watching": watching.SUITE,
    "crowd": crowd.SUITE,
    "commands": commands.SUITE,
    "tls": tls.SUITE,
    "terasort": terasort.SUITE,
    "flink": flink.SUITE,
    "mapreduce": mapreduce.SUITE,
}


def parse(arguments: Sequence[str]) -> Options:
    """Exits with a message if the arguments are wrong, or name something that is not there."""

    def path(text: str) -> Path:
        return Path(text).expanduser().resolve()

    parser = argparse.ArgumentParser(prog="python -m bench", description="Compares Faro with other shuffles.")
    add = parser.add_argument
    systems = [name for name in TITLES if name not in (GNU_SORT, FLINK, HADOOP)]
    add(
        "suites",
        nargs="*",
        default=["core", "flink", "mapreduce"],
        metavar="SUITE",
        help=f"{', '.join(SUITES)} (default: core flink mapreduce)",
    )
    add("--only", action="append", default=[], metavar="JOB", help="run just this job; may be repeated")
    add("--system", action="append", default=[], choices=systems, dest="systems", help="run just this; may be repeated")
    add("--runs", type=int, help="timed runs of each job (default: 3 for core, otherwise 1)")
    add("--scale", type=float, default=1, help="multiplies the generated rows")
    add("--conf", action="append", default=[], metavar="KEY=VALUE", help="an engine's setting for every system")
    add("--rate", default="1gbit", help="of each link in the links suite, as tc spells it (default: 1gbit)")
    add("--celeborn", type=path, metavar="TREE", help="a source tree in which Celeborn 0.7 is built; takes root")
    add("--dist", type=path, default=DIST, help="the folder that `make dist` leaves")
    add("--tpch", type=path, default=ROOT / ".build/tpch-1", help="a folder of TPC-H tables as Parquet")
    add("--out", type=path, default=ROOT / ".build/bench", help="where tables and charts go (default: .build/bench)")
    options = parser.parse_args(arguments, Options())
    options.systems = options.systems or [SPARK, *([CELEBORN] if options.celeborn else []), FARO]

    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if (options.runs is not None and options.runs < 1) or options.scale <= 0:
        parser.error("--runs and --scale must be positive")
    if not all("=" in pair for pair in options.conf):
        parser.error("--conf takes KEY=VALUE")
    if not (options.tpch / "lineitem.parquet").exists():
        parser.error(f"{options.tpch} holds no TPC-H tables; `make bench` generates them")
    if any(system.startswith(FARO) for system in options.systems) and not (options.dist / FARO_JAR).exists():
        parser.error(f"{options.dist / FARO_JAR} is missing; `make dist` builds it")
    if CELEBORN in options.systems:
        if not (options.celeborn and celeborn.client_jar(options.celeborn)):
            parser.error("--celeborn must name a tree in which master, worker and spark-3-shaded are built")
        if spark_version() >= (4, 0):
            parser.error("Celeborn is compared on Spark 3.5 only")
    return options
