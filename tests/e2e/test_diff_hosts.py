"""diff --by host compares each host with itself."""
import pytest

from tests.e2e.test_diff import diff, hour
from tests.planted import HOUR, MINUTE, T0, Planted
from tests.support import stallscope

# For each hour: the minutes that a host was recorded, and the load of `parse` in them.
HOSTS = {"steady": [(8, 1), (4, 1)], "slower": [(4, 1), (4, 2)], "joined": [(0, 0), (12, 5)],
         "left": [(4, 1), (0, 0)]}


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    path = tmp_path_factory.mktemp("hosts") / "fleet.db"
    with Planted(path) as db:
        for host, hours in HOSTS.items():
            for number, (minutes, load) in enumerate(hours):
                db.run(host=host)
                for minute in range(minutes):
                    db.window(T0 + number * HOUR + minute * MINUTE, MINUTE)
                    db.counters("ipc", instructions=1e9 + minute, cycles=1e9 * load)
                    db.topdown(cycles=1e9 * load)
                    for function, count in ("parse", 600 * load), ("serve", 600):
                        db.time(function, count)
                        db.op(function, count, 300, loads=count, from_dram=count * (load > 1))
                        db.edge(function, "callee", count)
                    if host == "joined":
                        db.time("[other]", 5000, image="[other]")
    return "--db", path, hour(0), hour(1)


def test_hosts_that_come_and_go_change_no_other(sides):
    rows, summary = diff(*sides, "--by", "host")
    assert [(row["host"], row["verdict"], row["before"], row["after"]) for row in rows[:1]] == [
        ("slower", "worse", pytest.approx(20), pytest.approx(30))]
    assert rows[0]["impact_pct"] == pytest.approx(100 * 4 * 600 / (16 * 1200))
    by_host = {row["host"]: row for row in rows}
    assert (by_host["steady"]["verdict"], by_host["steady"]["change_pct"]) == (
        "noise", pytest.approx(0))
    for host, side in ("joined", "before"), ("left", "after"):
        assert [by_host[host][column] for column in ("verdict", side, "change_pct")] == [
            "unknown", None, None]
    assert "2 unknown (of hosts that only one side has)" in " ".join(summary.split())


@pytest.mark.parametrize("flags", [
    [], ["--report", "why"], ["--report", "memory"], ["--report", "edges"],
    ["--per", "instructions"], ["--per", "total"], ["--per", "run"]])
def test_a_hosts_rows_are_those_of_that_host_alone(sides, flags):
    columns = ["function", "before", "after", "change_pct", "before_cause", "after_cause"]
    rows, _ = diff(*sides, "--by", "function,host", *flags)
    for host in "steady", "slower":
        alone, _ = diff(*sides, "--by", "function", "--host", host, *flags)
        assert len(alone) == 2
        assert sorted([row.get(name) for name in columns] for row in rows if row["host"] == host
                      ) == sorted([row.get(name) for name in columns] for row in alone)


def test_what_one_host_folds_hides_nothing_on_another(sides):
    _, path, before, after = sides
    rows, _ = diff("--db", path, after, before, "--by", "host,function")
    assert [(row["host"], row["function"], row["verdict"]) for row in rows[:1]] == [
        ("slower", "parse", "better")]
    gated = stallscope("diff", *sides, "--by", "host,function", "--fail-over", 5, status=3)
    assert "parse on slower rose by 100.0%" in gated.stderr


def test_counters_and_topdown(sides):
    rows, _ = diff(*sides, "--by", "host", "--report", "counters")
    assert {row["host"]: row["verdict"] for row in rows if row["event"] == "cycles"} == {
        "steady": "noise", "slower": "worse", "joined": "unknown", "left": "unknown"}
    rows, _ = diff(*sides, "--by", "host", "--report", "topdown")
    backend = {row["host"]: row for row in rows if row["slots"] == "backend_bound"}
    for host in "steady", "slower":
        assert [backend[host][column] for column in ("before", "after", "verdict")] == [
            pytest.approx(35), pytest.approx(35), "noise"]
