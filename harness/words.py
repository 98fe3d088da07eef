"""MapReduce jobs that count words, their input, and the files by which a test steers their tasks."""

import random
from collections import Counter
from pathlib import Path

from harness.hadoop import QUICK_START, Job

JOBS = "faro.mapreduce.jobs"
SUM = "org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer"

#: In every word, so that plain text can be found wherever it is.
MARKER = "legible"

REDUCERS = "mapreduce.job.reduces"
COMBINER = {"mapreduce.job.combine.class": SUM}
#: An order that only the JVM knows.
BACKWARDS = {"mapreduce.job.output.key.comparator.class": f"{JOBS}.Backwards"}
#: The least that either sorter can be given.
LITTLE_MEMORY = {"mapreduce.task.io.sort.mb": "1", "mapreduce.job.heap.memory-mb.ratio": "1"}

COUNT = {
    "mapreduce.job.map.class": "org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper",
    "mapreduce.job.reduce.class": SUM,
    "mapreduce.job.output.key.class": "org.apache.hadoop.io.Text",
    "mapreduce.job.output.value.class": "org.apache.hadoop.io.IntWritable",
    REDUCERS: "2",
    "mapreduce.map.java.opts": QUICK_START,
    "mapreduce.reduce.java.opts": QUICK_START,
    "mapreduce.map.speculative": "false",
    "mapreduce.reduce.speculative": "false",
}

OLD_API_COUNT = {
    "mapred.mapper.class": "org.apache.hadoop.mapred.lib.TokenCountMapper",
    "mapred.reducer.class": "org.apache.hadoop.mapred.lib.LongSumReducer",
    "mapreduce.job.output.key.class": "org.apache.hadoop.io.Text",
    "mapreduce.job.output.value.class": "org.apache.hadoop.io.LongWritable",
    REDUCERS: "2",
}


class Words:
    """A file of seeded words for each map."""

    def __init__(self, folder: Path, maps: int, words_per_map: int, vocabulary: int) -> None:
        self.folder, self.maps, self.total = folder, maps, maps * words_per_map
        self.counts: Counter[str] = Counter()
        draw = random.Random(1)
        for index in range(maps):
            words = [f"{draw.randrange(vocabulary)}{MARKER}é" for _ in range(words_per_map)]
            self.counts.update(words)
            lines = (" ".join(words[start : start + 10]) + "\n" for start in range(0, len(words), 10))
            (folder / f"words{index}").write_text("".join(lines))

    def assert_counted_by(self, job: Job, backwards: bool = False) -> None:
        """Checks every count, and the order of each reducer's words."""
        parts = [[line.split("\t") for line in lines] for lines in job.output()]
        assert all(part == sorted(part, reverse=backwards) for part in parts), "a reducer's words are out of order"
        found = sorted((word, int(count)) for part in parts for word, count in part)
        assert found == sorted(self.counts.items()), f"wrong counts, such as {set(found) - self.counts.items()!s:.200}"


class Script:
    """Orders for the attempts of a job that runs with `conf`, each of which is named like `m_000001_0`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.conf = COUNT | {
            "mapreduce.job.map.class": f"{JOBS}.ScriptedMapper",
            "mapreduce.job.reduce.class": f"{JOBS}.ScriptedReducer",
            "test.script": str(folder),
        }

    def order(self, attempt: str, *orders: str) -> None:
        """`poison` has a map write words that are not in its input; `hold` and `fail` apply where it arrives."""
        for order in orders:
            (self._folder / f"{attempt}.{order}").touch()

    def arrivals(self) -> set[str]:
        """The maps that have written all their records, and the reducers that have sorted theirs."""
        return {path.stem for path in self._folder.glob("*.arrived")}

    def await_arrival(self, job: Job, attempt: str) -> None:
        job.reaches(lambda: attempt in self.arrivals(), f"the arrival of {attempt}")

    def release(self) -> None:
        for path in self._folder.glob("*.hold"):
            path.unlink()
