"""The benchmarks' TPC-H queries in Flink's dialect, and tables for them."""

import re
import subprocess
import sys
from pathlib import Path

from harness.systems import ROOT

#: Each column is a string, or of the type that its suffix stands for.
TYPES = {"#": "BIGINT", "$": "DECIMAL(15, 2)", "@": "DATE"}
COLUMNS = {
    "customer": "c custkey# name address nationkey# phone acctbal$ mktsegment comment",
    "lineitem": "l orderkey# partkey# suppkey# linenumber# quantity$ extendedprice$ discount$ tax$ returnflag "
    "linestatus shipdate@ commitdate@ receiptdate@ shipinstruct shipmode comment",
    "nation": "n nationkey# name regionkey# comment",
    "orders": "o orderkey# custkey# orderstatus totalprice$ orderdate@ orderpriority clerk shippriority# comment",
    "part": "p partkey# name mfgr brand type size# container retailprice$ comment",
    "partsupp": "ps partkey# suppkey# availqty# supplycost$ comment",
    "region": "r regionkey# name comment",
    "supplier": "s suppkey# name address nationkey# phone acctbal$ comment",
}


def tables(folder: Path, scale: float) -> str:
    """Generates the tables in `folder`, and returns the statements that declare them."""
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "tbl", "-s", str(scale), "--output-dir", folder], check=True, capture_output=True)

    def declare(table: str) -> str:
        prefix, *names = COLUMNS[table].split()
        columns = [f"{prefix}_{name.rstrip('#$@')} {TYPES.get(name[-1], 'STRING')}" for name in names]
        # Each line ends with a delimiter.
        return f"""CREATE TABLE {table} ({", ".join(columns)}, {prefix}_end STRING) WITH ('connector' = 'filesystem',
            'path' = '{folder / table}.tbl', 'format' = 'csv', 'csv.field-delimiter' = '|')"""

    return ";".join(map(declare, COLUMNS))


def queries() -> dict[str, str]:
    text = re.sub(r"--.*", "", (ROOT / "bench/suites/tpch.sql").read_text())
    text = text.replace("count_if(", "count(*) FILTER (WHERE ").replace("AS year", "AS `year`")
    text = re.sub(r"GROUP BY (\d+(?:, \d+)*)", _group_by_expressions, text)
    return {f"q{number}": query for number, query in enumerate(text.split(";")[:-1], 1)}


def _group_by_expressions(match: re.Match[str]) -> str:
    """Flink does not group by a column's position."""
    before = match.string[: match.start()]
    # With what is in closed parentheses blanked out, the last SELECT is this one's and its commas part its columns.
    outline = before
    while (shorter := re.sub(r"\([^()]*\)", lambda inner: "_" * len(inner[0]), outline)) != outline:
        outline = shorter
    start = outline.rindex("SELECT") + len("SELECT")
    items = re.finditer(r"[^,]+", outline[start : outline.index("FROM", start)])
    columns = [before[start + item.start() : start + item.end()].partition(" AS ")[0].strip() for item in items]
    return "GROUP BY " + ", ".join(columns[int(position) - 1] for position in match[1].split(", "))
