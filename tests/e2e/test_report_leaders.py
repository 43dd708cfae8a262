"""A report with --limit sums only its leading functions, and must equal the stored view's head."""
import random

import pytest

from tests.planted import MINUTE, T0, Planted
from tests.support import query, report

VIEWS = {"hot": "hot_functions", "frontend": "frontend_stalls", "memory": "memory_stalls",
         "branches": "branch_stalls", "why": "stall_causes"}


def plant(db, name, size, draw, **place):
    """Sizes repeat, so that shares tie; some functions have no share, or no row in a table."""
    db.time(name, size, **place)
    if draw.random() < 0.8:
        db.fetch(name, 40 * size, draw.choice([20, 300]), ic_misses=9 * size, **place)
    if draw.random() < 0.3:
        db.fetch(name, size, 500, filter="min-latency=256", **place)
    db.op(name, 90, draw.choice([0, 0, 200]), loads=draw.choice([0, 40, 50]), branches=40,
          mispredicts=draw.choice([0, 0, 0, 8]), **place)


@pytest.fixture(scope="module", params=[None, 1, 99], ids=["no other", "small", "large"])
def db(request, tmp_path_factory):
    draw = random.Random(1)
    with Planted(tmp_path_factory.mktemp("leaders") / "x.db") as db:
        for minute, build in enumerate(["aa", "aa", "bb"]):
            db.window(T0 + minute * MINUTE, MINUTE)
            for number in range(30):
                plant(db, f"f{number}", 1 + number % 7, draw, build=build)
                if number == 15 and request.param:
                    plant(db, "[other]", request.param, draw, image="[other]", build="", start=-1)
        db.fetch("f6", 5000, 20, l1_tlb_misses=4000, build="cc")  # a build without time samples
    return db.path


@pytest.mark.parametrize("name", VIEWS)
def test_a_limit_shows_the_first_rows(db, name):
    rows = query(db, f"SELECT * FROM {VIEWS[name]}")
    assert len(rows) > 20
    for limit in 1, 2, 5, 12, 20, 28, 100:
        assert report(db, name, "--limit", limit) == [pytest.approx(row) for row in rows[:limit]]


def test_shares_are_of_every_function(tmp_path):
    with Planted(tmp_path / "x.db") as db:
        for name, samples in ("a", 40), ("b", 25), ("c", 15), ("d", 6), ("e", 4):
            db.time(name, samples)
        db.time("[other]", 10, image="[other]", build="", start=-1)
    assert [(row["function"], row["share_pct"]) for row in report(db.path, "--limit", 1)] == [
        ("a", 40)]


def test_why_reads_a_build_in_the_last_window_of_its_lease(tmp_path):
    with Planted(tmp_path / "x.db") as db:
        db.time("parse", 100, build="aa")
        db.fetch("parse", 100, 20, ic_misses=50, build="bb")
        db.sql.execute("UPDATE builds SET keep_until = ?", [db.window_id])
    (row,) = report(db.path, "why", "--limit", 1)
    assert (row["cause"], row["fetch_samples"]) == ("instruction cache", 100)
