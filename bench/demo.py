"""Runs one TPC-H query under Spark's own shuffle and under Faro, and prints the two side by side."""

import sys

from bench import cli, report, rig
from bench.model import Figure
from bench.suites import tpch

QUERY = "q9"
SHOWN = (Figure.WALL, Figure.CPU, Figure.WRITTEN)


def main() -> None:
    options = cli.parse([])
    print("TPC-H query 9 joins six tables, the largest of 6 million rows. Each system warms up, then runs it 3 times.")
    results: report.Results = {}
    for system, how in ((rig.SPARK, "Spark's own shuffle"), (rig.FARO, "Faro: three workers, two copies")):
        print(f"Running under {how} ...", flush=True)
        with rig.start(system, options, {}) as on:
            tpch.register_tables(on.spark, options)
            result, answer = tpch.measure(on, QUERY, runs=3, warm_ups=1)
        results[system] = [result]
    if differing := report.disagreements(results):
        sys.exit(f"The answers differ: {differing[0]}")

    print(f"\nBoth gave the same {len(answer)} rows, beginning:\n")
    print(report.table(list(answer[0].asDict()), [[str(value) for value in row] for row in answer[:3]]))
    values = {figure.value: [jobs[0].figures[figure] for jobs in results.values()] for figure in SHOWN}
    rows = [[name, *map(report.number, row), *report.ratios(row)] for name, row in values.items()]
    print("\n" + report.table(["Median", *(rig.TITLES[system] for system in results), "Spark / Faro"], rows))


if __name__ == "__main__":
    main()
