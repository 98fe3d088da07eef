"""A secondary sort on MapReduce, with its own key, partitioner and grouping comparator."""

import random
from collections import defaultdict
from pathlib import Path

from harness.words import COUNT, JOBS, REDUCERS

JOB = f"{JOBS}.SecondarySort"
PARTITIONS = 2

SECONDARY_SORT = COUNT | {
    "mapreduce.job.map.class": f"{JOB}$Parse",
    "mapreduce.job.reduce.class": f"{JOB}$Join",
    "mapreduce.job.partitioner.class": f"{JOB}$ByStation",
    "mapreduce.job.output.group.comparator.class": f"{JOB}$SameStation",
    "mapreduce.map.output.key.class": f"{JOB}$Key",
    "mapreduce.map.output.value.class": "org.apache.hadoop.io.IntWritable",
    REDUCERS: str(PARTITIONS),
}

KEEP_HIGHEST = {
    "mapreduce.job.combine.class": f"{JOB}$KeepFirst",
    "mapreduce.job.combiner.group.comparator.class": f"{JOB}$SameStation",
}


def write_readings(folder: Path, maps: int, per_map: int) -> list[list[str]]:
    """Writes a file for each map, and returns the lines that each reducer is to write."""
    draw, stations = random.Random(1), defaultdict(list)
    for index in range(maps):
        readings = [(draw.randrange(5000), draw.randrange(-5000, 5000)) for _ in range(per_map)]
        (folder / f"readings{index}").write_text("".join(f"{station} {value}\n" for station, value in readings))
        for station, value in readings:
            stations[station].append(value)
    parts: list[list[str]] = [[] for _ in range(PARTITIONS)]
    for station, values in sorted(stations.items()):
        parts[station % PARTITIONS].append(f"{station}\t{' '.join(map(str, sorted(values, reverse=True)))}")
    return parts
