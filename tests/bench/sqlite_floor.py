"""What SQLite alone needs to read the rows that stallscope wrote, and to write them again."""
from pathlib import Path

from tests.bench.processes import Cost, measure
from tests.support import query

TABLES = ("event_sums", "stacks", "functions", "symbols", "owners")
NAME = "SQLite alone, copying the rows"


def copy_rows(db: Path) -> Cost:
    """The WHERE keeps SQLite from copying whole records, which it can do only from a table."""
    copy = db.with_suffix(".copy")
    script = f"ATTACH '{db}' AS source; BEGIN;" + "".join(
        f"{row['sql']}; INSERT OR FAIL INTO main.{row['name']}"
        f" SELECT * FROM source.{row['name']} WHERE true;"
        for row in query(db, "SELECT name, sql FROM sqlite_schema") if row["name"] in TABLES)
    cost = measure("sqlite3", copy, script + "COMMIT")
    copy.unlink()
    return cost
