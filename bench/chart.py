"""One figure as an SVG bar chart: a group of bars for each job, on one linear scale from zero."""

from html import escape

from bench.model import Figure
from bench.report import Results, by_job, number
from bench.rig import CELEBORN, FARO, FARO_LOCAL, FARO_TLS, FLINK, GNU_SORT, HADOOP, SPARK, TITLES

COLOURS = {
    SPARK: "#8c959f",
    FLINK: "#8c959f",
    CELEBORN: "#5b8fd1",
    FARO: "#e8710a",
    FARO_TLS: "#8a4300",
    FARO_LOCAL: "#f2a65a",
    GNU_SORT: "#8c959f",
    HADOOP: "#8c959f",
}
WIDTH, LEFT, LONGEST_BAR, TOP, BAR, GAP = 760, 170, 510, 64, 16, 12


def svg(results: Results, figure: Figure) -> str:
    values = by_job(results, figure)
    largest = max(value for row in values.values() for value in row.values()) or 1
    shapes = [_text(LEFT, 24, f"{figure.value} (less is better)", 'font-size="15" font-weight="bold"')]
    for index, system in enumerate(results):
        x = LEFT + 150 * index
        shapes += [_bar(x, 36, BAR - 2, system), _text(x + BAR + 4, 47, TITLES[system])]
    y = TOP
    for job, row in values.items():
        shapes.append(_text(LEFT - 10, y + len(row) * BAR / 2 + 3, job, 'text-anchor="end"'))
        for system, value in row.items():
            length = value / largest * LONGEST_BAR
            shapes += [_bar(LEFT, y, length, system), _text(LEFT + length + 6, y + BAR - 5, number(value))]
            y += BAR
        y += GAP
    frame = f'width="{WIDTH}" height="{y}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {frame} viewBox="0 0 {WIDTH} {y}" role="img"'
            ' font-family="sans-serif" font-size="12" fill="#1f2328">',
            f"<title>{escape(figure.value)}</title>",
            f'<rect {frame} fill="#ffffff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _bar(x: float, y: float, length: float, system: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{BAR - 2}" fill="{COLOURS[system]}"/>'


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(words)}</text>'
