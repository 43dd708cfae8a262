"""Imports a recording, and reads back what was stored."""
from collections import Counter
from pathlib import Path
from typing import Any

from tests.support import query, stallscope

SAMPLES = """
    SELECT {columns}, sum({measure}) AS total FROM {table}
    JOIN streams ON streams.id = stream_id JOIN owners ON owners.id = owner_id
    JOIN functions ON functions.id = function_id JOIN symbols ON symbols.id = symbol_id
    JOIN windows ON windows.id = window_id
    WHERE level = {level} GROUP BY {columns}"""


def import_bytes(folder: Path, data: bytes, *flags: object, status: int = 0) -> tuple[Path, str]:
    """The database, and what the import said."""
    (folder / "perf.data").write_bytes(data)
    db = folder / "imported.db"
    return db, stallscope("import", "--db", db, folder / "perf.data", *flags, status=status).stderr


def totals(db: Path, sql: str) -> Counter[Any]:
    """The last column by the others."""
    counts: Counter[Any] = Counter()
    for row in query(db, sql):
        *key, total = row.values()
        counts[key[0] if len(key) == 1 else tuple(key)] += total
    return counts


def samples_by(db: Path, columns: str, measure: str = "samples", level: int = 0,
               table: str = "event_sums") -> Counter[Any]:
    return totals(db, SAMPLES.format(columns=columns, measure=measure, level=level, table=table))


def tallies(db: Path, kind: str) -> Counter[Any]:
    return +totals(db, f"SELECT cause, value FROM tallies WHERE kind = '{kind}'")


def stacks(db: Path, column: str = "image") -> Counter[Any]:
    """Samples by their frames, root first."""
    names = {row["id"]: row[column] for row in query(
        db, f"SELECT f.id, {column} FROM functions f JOIN symbols s ON s.id = symbol_id")}
    counts: Counter[Any] = Counter()
    for row in query(db, "SELECT frames, samples FROM event_sums JOIN whole_stacks k "
                         "USING (window_id) WHERE level = 2 AND k.id = detail"):
        frames = row["frames"].strip("[]").split(",")
        counts[tuple(names[int(frame)] for frame in frames)] += row["samples"]
    return counts


def edges(db: Path) -> Counter[Any]:
    """Counts by image and offset of both ends."""
    return totals(db, """
        SELECT a.image AS from_image, from_offset, b.image AS to_image, to_offset, count
        FROM edge_sums
        JOIN functions f ON f.id = function_id JOIN symbols a ON a.id = f.symbol_id
        JOIN functions t ON t.id = to_function_id JOIN symbols b ON b.id = t.symbol_id""")
