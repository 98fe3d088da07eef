"""Results side by side as Markdown. Ratios say how many times better the last system is."""

import statistics
from collections.abc import Sequence

from bench.model import Figure, Result
from bench.rig import TITLES

Results = dict[str, list[Result]]
"""By system. Every system has the same jobs in the same order."""

PEAKS = (Figure.EXECUTOR_PEAK, Figure.SERVER_PEAK)
WATCHING = (Figure.RUN_WALL, Figure.LOSS, Figure.LOSS_ERROR, Figure.HTTP_CPU)
PAGES = (Figure.PAGE_WALL, Figure.PAGE_CPU, Figure.PAGE_SIZE)


def disagreements(results: Results) -> list[str]:
    return [
        f"{row[0].job}: " + ", ".join(f"{system} {result.digest}" for system, result in zip(results, row, strict=True))
        for row in zip(*results.values(), strict=True)
        if len({result.digest for result in row}) > 1
    ]


def figures(results: Results) -> list[Figure]:
    return list(dict.fromkeys(figure for jobs in results.values() for job in jobs for figure in job.figures))


def by_job(results: Results, figure: Figure) -> dict[str, dict[str, float]]:
    """The value of `figure` for each job and system that has one."""
    values: dict[str, dict[str, float]] = {}
    for system, jobs in results.items():
        for result in jobs:
            if figure in result.figures:
                values.setdefault(result.job, {})[system] = result.figures[figure]
    return values


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def figure_table(results: Results, figure: Figure) -> str:
    values = by_job(results, figure)
    *peers, ours = names = list(next(iter(values.values())))
    rows = {job: list(row.values()) for job, row in values.items()}
    if len(rows) > 1 and figure not in (*PEAKS, *WATCHING, *PAGES):
        columns = list(zip(*rows.values(), strict=True))
        rows["Total"] = [sum(column) for column in columns]
        if all(value > 0 for column in columns for value in column):
            rows["Geometric mean"] = [statistics.geometric_mean(column) for column in columns]
    header = [figure.value, *(TITLES[name] for name in names), *(f"{TITLES[p]} / {TITLES[ours]}" for p in peers)]
    return table(header, [[job, *map(number, row), *ratios(row)] for job, row in rows.items()])


def ratios(row: Sequence[float]) -> list[str]:
    return [f"{peer / row[-1]:.2f}x" if row[-1] else "" for peer in row[:-1]]


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    widths = [max(len(cell) for cell in column) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: Sequence[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))
