"""Hadoop's TeraSort and WordCount examples and a secondary sort, under Hadoop's own shuffle and Faro with two copies.

They run on the local runner, two tasks at a time, with four reducers, Hadoop's default of 100 MiB for a map's sort and
the memory of default containers. There Hadoop's reducers read map output straight from its files, uncompressed, and
Hadoop's native library is not loaded. Each job is timed after a smaller run of itself. TeraSort has 1 GB, and its
output is validated. WordCount has 24 million words drawn by Zipf's law from a million, and a combiner. The secondary
sort has 4 million records, whose order only the JVM knows. `--only yarn-terasort` and the like run a job on a
mini-cluster instead, where each task starts a JVM.
"""

import contextlib
import hashlib
import shutil
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.model import Figure, Options, Result, Suite
from bench.rig import FARO, HADOOP, clocks
from harness import systems
from harness.hadoop import SIDE_BY_SIDE, Hadoop, faro_settings, launch
from harness.stations import SECONDARY_SORT, write_readings
from harness.words import REDUCERS

TERASORT_RECORDS = 10_000_000
WORDS, VOCABULARY = 24_000_000, 1_000_000
READINGS = 4_000_000
FILES = 10
WARM_UP = 0.1

BASE = SIDE_BY_SIDE | {
    REDUCERS: "4",
    # Each map's output then fits Hadoop's buffer, so it is spilled once and never merged.
    "mapreduce.input.fileinputformat.split.minsize": str(64 << 20),
    # What a default container's heap would be. Without it each reducer takes the whole JVM's heap for its own.
    "mapreduce.reduce.memory.totalbytes": str(820 << 20),
    "mapreduce.map.java.opts": "",
    "mapreduce.reduce.java.opts": "",
    "mapreduce.map.speculative": "false",
    "mapreduce.reduce.speculative": "false",
    "mapreduce.job.running.map.limit": "2",
    "mapreduce.job.running.reduce.limit": "2",
}

WORD_COUNT = "org.apache.hadoop.examples.WordCount"


@dataclass
class Workload:
    """`run` writes its output to a new folder, which `check` turns into a digest."""

    run: Callable[[], Path]
    check: Callable[[Path], str]


def terasort(hadoop: Hadoop, conf: dict[str, str], scale: float, on_yarn: bool) -> Workload:
    source = hadoop.new_folder()
    checksum = hadoop.teragen(int(TERASORT_RECORDS * scale), source)

    def run() -> Path:
        target = hadoop.new_folder()
        hadoop.terasort_tool("TeraSort", conf, source, target, on_yarn=on_yarn)
        return target

    def check(target: Path) -> str:
        if hadoop.teravalidate(target) != checksum:
            raise ValueError("TeraSort's output does not have the records of its input")
        return checksum

    return Workload(run, check)


def write_text(folder: Path, count: int) -> None:
    draw = np.random.default_rng(1)
    letters = draw.integers(ord("a"), ord("z") + 1, (VOCABULARY, 12), dtype=np.uint8)
    vocabulary = [row[:length].tobytes() for row, length in zip(letters, draw.integers(3, 13, VOCABULARY), strict=True)]
    folder.mkdir(parents=True)
    for index in range(FILES):
        ranks = (VOCABULARY ** draw.random((count // FILES // 12, 12))).astype(int) - 1
        lines = (b" ".join([vocabulary[rank] for rank in line]) for line in ranks.tolist())
        (folder / f"text{index}").write_bytes(b"\n".join(lines))


def word_count(hadoop: Hadoop, conf: dict[str, str], scale: float, on_yarn: bool) -> Workload:
    source = hadoop.new_folder()
    write_text(source, int(WORDS * scale))
    classes = {
        "mapreduce.job.map.class": f"{WORD_COUNT}$TokenizerMapper",
        "mapreduce.job.combine.class": f"{WORD_COUNT}$IntSumReducer",
        "mapreduce.job.reduce.class": f"{WORD_COUNT}$IntSumReducer",
        "mapreduce.job.output.key.class": "org.apache.hadoop.io.Text",
        "mapreduce.job.output.value.class": "org.apache.hadoop.io.IntWritable",
    }

    return Workload(lambda: hadoop.submit(classes | conf, source, on_yarn).output_folder(), hash_parts)


def secondary_sort(hadoop: Hadoop, conf: dict[str, str], scale: float, on_yarn: bool) -> Workload:
    source = hadoop.new_folder()
    source.mkdir(parents=True)
    write_readings(source, FILES, int(READINGS * scale) // FILES)
    return Workload(lambda: hadoop.submit(SECONDARY_SORT | conf, source, on_yarn).output_folder(), hash_parts)


def hash_parts(target: Path) -> str:
    return hashlib.sha256(b"\0".join(part.read_bytes() for part in sorted(target.glob("part-*")))).hexdigest()


def measure(workload: Workload, runs: int) -> tuple[str, dict[Figure, float]]:
    samples, digests = [], set()
    for _ in range(runs):
        before = clocks()
        target = workload.run()
        samples.append({figure: now - before[figure] for figure, now in clocks().items()})
        digests.add(workload.check(target))
        shutil.rmtree(target)
    (digest,) = digests
    return digest, {figure: statistics.median(sample[figure] for sample in samples) for figure in samples[0]}


def run(system: str, options: Options) -> Iterator[Result]:
    jobs = {"terasort": terasort, "wordcount": word_count, "secondary-sort": secondary_sort}
    names = [*filter(options.wants, jobs), *(f"yarn-{name}" for name in jobs if f"yarn-{name}" in options.only)]
    for name in names:
        on_yarn, prepare = name not in jobs, jobs[name.removeprefix("yarn-")]
        with contextlib.ExitStack() as running:
            conf = BASE | dict(pair.split("=", 1) for pair in options.conf)
            if system == FARO:
                workers = running.enter_context(systems.faro(dist=options.dist)).servers
                conf |= faro_settings((worker.address for worker in workers), master_options="-Xmx1g")
            hadoop = running.enter_context(launch(options="-Xmx2g", dist=options.dist))
            if on_yarn:
                hadoop.start_yarn()
            else:
                prepare(hadoop, conf, options.scale * WARM_UP, on_yarn).run()
            yield Result(name, *measure(prepare(hadoop, conf, options.scale, on_yarn), options.runs or 1))


SUITE = Suite(__doc__, run, only_systems=(HADOOP, FARO), runs_spark=False)
