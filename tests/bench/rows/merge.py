"""Rows a second into a new fleet database."""
import re
from collections.abc import Iterator
from pathlib import Path

from tests.bench.context import Bench
from tests.bench.processes import Cost, measure
from tests.bench.results import Result, Target, scaling
from tests.support import STALLSCOPE


def merge(bench: Bench, source: Path) -> tuple[int, Cost]:
    fleet = bench.folder / "fleet.db"
    cost = measure(STALLSCOPE, "merge", "--db", fleet, source)
    fleet.unlink()
    (rows,) = re.findall(r"(\d+) rows", cost.stderr)
    return int(rows), cost


def run(bench: Bench) -> Iterator[Result]:
    rows, cost = merge(bench, bench.full_db)
    tenths = [merge(bench, bench.tenth_db) for _ in range(bench.settings.repeats)]
    tenth_rows = tenths[0][0]
    target = Target(300_000, at_least=True)
    yield Result(f"Merge of {rows:,} rows", "rows a second", [rows / cost.wall], target)
    yield Result(f"Merge of {tenth_rows:,} rows", "rows a second",
                 [tenth_rows / tenth.wall for _, tenth in tenths], target)
    yield scaling("merge CPU", "s", [cost.cpu], [tenth.cpu for _, tenth in tenths],
                  rows / tenth_rows)
