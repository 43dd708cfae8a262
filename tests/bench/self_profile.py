"""Where stallscope's CPU time goes, as stallscope itself sees it."""
from collections.abc import Iterator
from pathlib import Path

from tests.bench.processes import Command
from tests.bench.results import Result
from tests.support import STALLSCOPE, query

OUTSIDE = "SQLite and the kernel"
PARTS = """
    SELECT CASE WHEN image GLOB 'libsqlite3*' THEN 'SQLite'
                WHEN mode = 'kernel' AND thread = 'writer' THEN 'the kernel, writing the file'
                WHEN mode = 'kernel' AND reads_symbols THEN 'the kernel, for symbols'
                WHEN mode = 'kernel' THEN 'the kernel, for the main thread'
                WHEN thread = 'writer' THEN 'ordering rows'
                WHEN reads_symbols THEN 'reading symbols'
                ELSE 'the main thread' END AS part,
           max(image GLOB 'libsqlite3*' OR mode = 'kernel') AS outside,
           total(weight) / total(total(weight)) OVER () AS share
    FROM (SELECT *, thread = 'symbols' OR comm = 'stallscope-elf' AS reads_symbols
          FROM event_samples)
    GROUP BY part ORDER BY share DESC"""


def recorder(db: Path) -> Command:
    """To be followed by a target. The rate is a prime, and differs from any that is measured."""
    db.unlink(missing_ok=True)
    return (STALLSCOPE, "record", "--quiet", "--no-stacks", "--db", db, "--source", "time",
            "-F", 991)


def outside_share(db: Path) -> float:
    """What would be left if stallscope's own code and the C library took no time."""
    return float(sum(row["share"] for row in query(db, PARTS) if row["outside"]))


def parts(subject: str, db: Path) -> Iterator[Result]:
    for row in query(db, PARTS):
        yield Result(f"Profile of {subject}: {row['part']}", "% of its CPU", [100 * row["share"]])
