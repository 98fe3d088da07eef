"""One repartition of narrow rows: 4 million rows, 20 maps and 200 partitions, then ten times each in turn.

Every job has new executors and servers, so the peaks of memory are its own. The run that checks its rows warms it up.
"""

from collections.abc import Iterator
from functools import partial

from bench import rig
from bench.model import Options, Result, Suite
from harness.rows import digest, events

SHAPES = {
    "base": (4_000_000, 20, 200),
    "10x-rows": (40_000_000, 20, 200),
    "10x-maps": (4_000_000, 200, 200),
    "10x-partitions": (4_000_000, 20, 2000),
}


def run(system: str, options: Options) -> Iterator[Result]:
    for name in filter(options.wants, SHAPES):
        rows, maps, partitions = SHAPES[name]
        with rig.start(system, options, {}) as on:
            query = events(on.spark, options.scaled(rows), maps).repartition(partitions, "user")
            checked = digest(query)
            figures = on.measure(partial(rig.drain, query), options.runs or 1, warm_ups=0)
            yield Result(name, checked, figures | on.peaks())


SUITE = Suite(__doc__, run)
