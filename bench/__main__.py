"""Runs suites under each system in turn, and writes a table, a chart and the raw figures for each.

Figures are written only if every system gave the same rows.
"""

import dataclasses
import json
import os
import sys
import time

import psutil
import pyspark

from bench import chart, cli, network, report
from bench.model import Options, Suite
from bench.rig import CELEBORN, TITLES


def measure(name: str, suite: Suite, options: Options) -> report.Results:
    results: report.Results = {}
    began = time.monotonic()

    def progress(words: str) -> None:
        print(f"[{time.monotonic() - began:4.0f} s] {name}: {words}", file=sys.stderr, flush=True)

    for system in suite.only_systems or options.systems:
        if system == CELEBORN and system not in options.systems:
            continue
        if system == CELEBORN and not suite.takes_celeborn:
            progress("does not measure Celeborn")
            continue
        progress(f"starting {TITLES[system]}")
        for result in suite.run(system, options):
            figure, value = next(iter(result.figures.items()))
            progress(f"{TITLES[system]}, {result.job}: {report.number(value)} ({figure.value})")
            results.setdefault(system, []).append(result)
    return results


def setting(suite: Suite, options: Options) -> str:
    memory = psutil.virtual_memory().total / 2**30
    if not suite.runs_spark:
        return f"One machine with {os.cpu_count()} cores and {memory:.0f} GiB. Scale: {options.scale:g}."
    return (
        f"Spark {pyspark.__version__} with two one-core executors, on one machine with {os.cpu_count()} cores and "
        f"{memory:.0f} GiB. Shuffle services have three workers. Runs: {options.runs or 'default'}. "
        f"Scale: {options.scale:g}. Other settings: {', '.join(options.conf) or 'none'}."
    )


def publish(name: str, suite: Suite, results: report.Results, options: Options) -> None:
    figures = report.figures(results)
    verdict = "Every system gave the same rows." if len(results) > 1 else "With one system, no rows were compared."
    tables = [report.figure_table(results, figure) for figure in figures]
    text = "\n\n".join([f"# {name}", (suite.method or "").strip(), setting(suite, options), verdict, *tables])
    raw = {system: [dataclasses.asdict(result) for result in jobs] for system, jobs in results.items()}
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / f"{name}.md").write_text(f"{text}\n\n![{figures[0].value}]({name}.svg)\n")
    (options.out / f"{name}.svg").write_text(chart.svg(results, figures[0]))
    (options.out / f"{name}.json").write_text(json.dumps(raw, indent=1) + "\n")
    print(f"\n{text}\n\nWritten to {options.out / name}.md, .svg and .json\n", flush=True)


def main() -> None:
    options = cli.parse(sys.argv[1:])
    if CELEBORN in options.systems or any(cli.SUITES[name].needs_own_network for name in options.suites):
        network.isolate()
    for name in options.suites:
        results = measure(name, cli.SUITES[name], options)
        if not results:
            sys.exit(f"The {name} suite has nothing that matches --only and --system.")
        if differing := report.disagreements(results):
            sys.exit("The systems gave different rows:\n" + "\n".join(differing))
        publish(name, cli.SUITES[name], results, options)


if __name__ == "__main__":
    main()
