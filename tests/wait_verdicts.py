"""What the waits of real programs and staged incidents must look like, on any kernel."""
from pathlib import Path

from pytest import approx

from tests import waits
from tests.e2e.test_diff import diff
from tests.support import Row


def asleep(db: Path, **wanted: object) -> set[str]:
    """Every wake-up is followed by a wait for the CPU, however idle the program is."""
    return waits.seconds_by(db, "kind", 0, **wanted).keys() - {"running", "runqueue"}


def check_row_lock(db: Path, holding: int, waiting: int, seconds: float) -> None:
    assert waits.seconds_by(db, "kind", pid=waiting)["lock"] > 0.8 * seconds
    assert any("XactLockTableWait" in stack for stack in waits.stacks(db, kind="lock"))
    assert waits.largest(waits.seconds_by(db, "kind", pid=holding)) == "idle"
    assert "ProcLockWakeup" in waits.seconds_by(db, "blocker", 3, pid=waiting, kind="lock")


def check_commits(db: Path, commits: int) -> None:
    syncs = [row for row, stack in zip(waits.rows(db, 2), waits.stacks(db))
             if {"XLogFlush", "fdatasync"} <= set(stack) and row["kind"] != "runqueue"]
    assert {(row["kind"], row["image"]) for row in syncs} == {("disk", "postgres")}
    assert sum(row["waits"] for row in syncs) > 0.9 * commits


def check_idle_nginx(db: Path) -> None:
    """With two workers."""
    assert asleep(db, comm="nginx") == {"idle"}
    assert len(waits.seconds_by(db, "pid", kind="idle", image="nginx")) == 3


def check_parked_jvm(db: Path) -> None:
    threads = waits.seconds_by(db, "thread", comm="java")
    assert len(threads) > 10
    for thread in threads.keys() - {"blocked"}:
        assert asleep(db, comm="java", thread=thread) <= {"idle", "sleep"}, thread
    assert asleep(db, comm="java", thread="blocked") == {"lock"}


def check_blocked_go(db: Path, seconds: float) -> None:
    found = waits.seconds_by(db, "kind", function="main.readPipe")
    assert waits.largest(found) == "network"
    assert sum(found.values()) == approx(seconds, rel=0.2)
    others = waits.seconds_by(db, "kind", comm="blocked")
    assert others["idle"] > 1.5 * seconds and others["lock"] + others["other"] < 0.1


def check_incident(healthy: Path, incident: Path, kind: str) -> Row:
    """The incident takes nearly all of the threads' time, so a crowded machine cannot outdo it."""
    rows, summary = diff(healthy, incident)
    assert [row["waits_rose"] for row in rows if (row["function"], row["verdict"]) == (
        "compute", "better")] == [kind]
    assert f"rose: {kind} went from" in summary
    row: Row = diff(healthy, incident, "--report", "waits")[0][0]
    assert row["kind"] == kind and row["verdict"] in ("new", "worse")
    return row


def check_neighbour(db: Path) -> None:
    blockers = waits.seconds_by(db, "blocker", 3, function="spin", kind="runqueue")
    assert waits.largest(blockers).startswith("noisy")
    assert blockers[None] < 0.05 * sum(blockers.values())
    assert len(waits.seconds_by(db, "pid")) == 1
