"""In a large file two connections share the windows, and must give what one gives."""
import random
import shutil
import sqlite3

import pytest

from tests.e2e.test_report_leaders import VIEWS, plant
from tests.planted import MINUTE, T0, Planted
from tests.support import query, report


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each window has a service and a function that no other has."""
    draw = random.Random(2)
    with Planted(tmp_path_factory.mktemp("halves") / "small.db") as db:
        for minute in range(7):
            db.run(host=f"web{minute % 3}")
            db.window(T0 + minute * MINUTE, MINUTE)
            for number in [*range(12), 12 + minute]:
                plant(db, f"f{number}", draw.randint(1, 999), draw, build=f"a{minute // 4}",
                      service=draw.choice(["web", f"job{minute}"]), callers=["main"])
                db.edge(f"f{number}", "f0", draw.randint(1, 99))
    large = shutil.copy(db.path, db.path.with_name("large.db"))
    with sqlite3.connect(large) as sql:
        sql.execute("CREATE TABLE padding AS SELECT zeroblob(9000000)")
    return db.path, large


@pytest.mark.parametrize("name", VIEWS)
def test_the_command_equals_the_view(files, name):
    rows = query(files[1], f"SELECT * FROM {VIEWS[name]}")
    for limit in 3, 100:
        assert report(files[1], name, "--limit", limit) == [
            pytest.approx(row) for row in rows[:limit]]


@pytest.mark.parametrize("arguments", [
    "hot --by service", "hot --by stack", "frontend --by host,time", "memory --by address",
    "why --by service,function", "edges", "edges --by image", "hot --service job*",
    "frontend --function f1* --min-latency 256"])
def test_groupings_and_filters(files, arguments):
    small, large = (sorted(report(path, *arguments.split()),
                           key=lambda row: [str(cell) for cell in row.values()
                                            if not isinstance(cell, float)]) for path in files)
    assert len(small) > 1 or "image" in arguments
    assert large == [pytest.approx(row) for row in small]
