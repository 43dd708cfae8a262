"""A database of each released format opens, whole, for readers and for writers."""
import contextlib
import sqlite3

import pytest

from tests.simulation import SMALL, check_references, simulate
from tests.support import ROOT, query, report, scalar

FORMATS = sorted(ROOT.glob("tests/formats/*.sql"))


def test_each_format_has_its_sample():
    assert len(FORMATS) == len(list(ROOT.glob("schema/migrations/*.sql")))


@pytest.mark.parametrize("dump", FORMATS, ids=lambda path: path.stem)
def test_a_released_format_opens_whole(dump, tmp_path):
    old, new = tmp_path / "old.db", tmp_path / "new.db"
    with contextlib.closing(sqlite3.connect(old)) as connection:
        connection.executescript(dump.read_text())
    latency = scalar(old, "SELECT sum(latency) FROM fetch_sums JOIN windows ON id = window_id"
                          " WHERE level = 0 AND tier = 0")
    assert sum(row["latency"] for row in report(old, "frontend")) == latency > 0

    for db in old, new:
        simulate(db, *SMALL, "1x1s:0")
    assert scalar(old, "SELECT sum(latency) FROM frontend_stalls") == latency
    check_references(old)
    columns = ("SELECT s.name AS owner, c.* FROM sqlite_schema s, pragma_table_info(s.name) c"
               " ORDER BY 1, cid")
    assert query(old, columns) == query(new, columns)
