"""Rows a second into a new fleet database, and what later merges into it take."""
import contextlib
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from tests.bench.context import DAY_SAMPLES, SIMULATE_HOST, Bench, host_size
from tests.bench.processes import Cost, measure
from tests.bench.results import MIB, Result, Target, scaling
from tests.support import STALLSCOPE

TARGET = Target(300_000, at_least=True)
OTHER_HOST_DAYS = 3


def merge(fleet: Path, source: Path) -> tuple[int, Cost]:
    cost = measure(STALLSCOPE, "merge", "--db", fleet, source)
    return sum(map(int, re.findall(r"(\d+) rows", cost.stderr))), cost


def speed(what: str, runs: list[tuple[int, Cost]]) -> Result:
    return Result(f"Merge {what}, {runs[0][0]:,} rows", "rows a second",
                  [rows / cost.wall for rows, cost in runs], TARGET)


def forget(fleet: Path, host: str, last_ms: int) -> None:
    """Takes a host's newest windows out again, as if it had been merged that long ago."""
    with contextlib.closing(sqlite3.connect(fleet)) as db, db:
        db.execute("""
            CREATE TEMP TABLE newest AS
            WITH own AS (SELECT w.* FROM windows w JOIN runs r ON r.id = run_id WHERE host = ?)
            SELECT id FROM own WHERE end_ms > (SELECT max(end_ms) FROM own) - ?""", (host, last_ms))
        for (table,) in db.execute("SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c"
                                   " WHERE t.type = 'table' AND c.name = 'window_id'").fetchall():
            db.execute(f"DELETE FROM {table} WHERE window_id IN newest")
        db.execute("DELETE FROM windows WHERE id IN newest")


def run(bench: Bench) -> Iterator[Result]:
    fleet, other = bench.folder / "fleet.db", bench.folder / "other.db"
    rows, cost = merge(fleet, bench.full_db)
    yield speed("into a new file", [(rows, cost)])
    yield Result("Merge into a new file: peak resident", "MiB", [cost.peak_bytes / MIB])

    others = []
    for seed in range(2, 2 + bench.settings.repeats):
        measure(SIMULATE_HOST, other, *host_size(1), f"seed={seed}",
                f"{OTHER_HOST_DAYS}x24h:{DAY_SAMPLES}")
        others.append(merge(fleet, other))
        other.unlink()
    yield speed("of another host with the same builds", others)
    forget(fleet, "simulated1", 3_600_000)
    yield speed("of the first host again, an hour later", [merge(fleet, bench.full_db)])
    yield Result("Merge with nothing new", "s",
                 [merge(fleet, bench.full_db)[1].wall for _ in range(bench.settings.repeats)])

    tenths = []
    for _ in range(bench.settings.repeats):
        fleet.unlink()
        tenths.append(merge(fleet, bench.tenth_db))
    fleet.unlink()
    yield speed("of a tenth", tenths)
    yield scaling("merge CPU", "s", [cost.cpu], [tenth.cpu for _, tenth in tenths],
                  rows / tenths[0][0])
