"""Reads recorded waits from the table, and holds them against a workload's own clocks."""
import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest import approx

from tests.cgroups import Cgroup, cgroup
from tests.support import WORKLOADS, Row, compile_c, query, run, wait_for

KINDS = {
    "sleep_briefly": "sleep", "sleep_long": "sleep", "take_mutex": "lock", "take_rwlock": "lock",
    "take_file_lock": "lock", "await_work": "idle", "await_events": "idle",
    "read_socket": "network", "poll_socket": "network", "read_pipe": "network",
    "sync_file": "disk", "touch_page": "fault", "spin": "runqueue",
}
RELEASERS = {"take_mutex": "hold_mutex", "take_rwlock": "hold_rwlock",
             "take_file_lock": "hold_file_lock"}

STUCK = {"lock_left_first": "lock", "lock_right_first": "lock", "await_for_ever": "idle",
         "read_stuck_page": "fault", "write_stuck_pipe": "lock", "stop": "other"}

ROWS = """
    SELECT w.*, weight / 1e9 AS seconds, event AS kind, image, function, pid, tid, thread, comm,
           (SELECT function FROM named_functions WHERE function_id = detail) AS blocker
    FROM wait_sums w JOIN windows ON windows.id = window_id JOIN streams s ON s.id = stream_id
    JOIN named_functions USING (function_id) JOIN owners o ON o.id = owner_id
    WHERE tier = 0 AND level = ?"""


def build(name: str, folder: Path, *flags: object, compiler: str = "gcc") -> Path:
    return compile_c(WORKLOADS / f"waits/{name}.c", folder / name, "-D_GNU_SOURCE", "-pthread",
                     "-fomit-frame-pointer", "-fno-ipa-icf", "-fno-ipa-cp", *flags,
                     compiler=compiler)


def rows(db: Path, level: int = 0, **wanted: object) -> list[Row]:
    return [row for row in query(db, ROWS, level)
            if all(row[column] == value for column, value in wanted.items())]


def seconds_by(db: Path, column: str, level: int = 0, **wanted: object) -> dict[Any, float]:
    sums: dict[Any, float] = defaultdict(float)
    for row in rows(db, level, **wanted):
        sums[row[column]] += row["seconds"]
    return sums


def largest(sums: dict[str, float]) -> str:
    return max(sums, key=sums.__getitem__)


def stacks(db: Path, **wanted: object) -> list[list[str]]:
    return [[frame["function"] for frame in query(db, """
                SELECT function FROM whole_stacks k, json_each(frames)
                JOIN named_functions ON function_id = value
                WHERE window_id = ? AND k.id = ? ORDER BY key""", row["window_id"], row["detail"])]
            for row in rows(db, 2, **wanted)]


@dataclass
class Thread:
    """A line of workloads/waits/kinds.c."""
    function: str
    tid: int
    calls: int
    lived: float
    ran: float
    queued: float
    slept: float
    ending: float


def threads(output: str) -> dict[str, Thread]:
    lines = [line.split() for line in output.splitlines()]
    return {words[0]: Thread(words[0], int(words[1]), int(words[2]), *map(float, words[3:]))
            for words in lines}


def check_thread(db: Path, thread: Thread) -> None:
    kind = KINDS[thread.function]
    found = seconds_by(db, "kind", tid=thread.tid, function=thread.function)
    life = seconds_by(db, "kind", tid=thread.tid)
    if kind == "runqueue":
        assert life[kind] == approx(thread.queued, rel=0.05), (thread, life)
        assert largest(seconds_by(db, "function", tid=thread.tid, kind=kind)) == thread.function
    else:
        assert found[kind] == approx(thread.slept, rel=0.05), (thread, found)
    assert 0.97 * thread.lived < sum(life.values()) < 1.03 * thread.lived + thread.ending, (
        thread, life)
    if thread.function in RELEASERS:
        blockers = seconds_by(db, "blocker", 3, tid=thread.tid, kind="lock")
        assert blockers[RELEASERS[thread.function]] > 0.9 * found["lock"]


def check_throttled(db: Path, thread: Thread, cpu_stat: str) -> None:
    """For `spin`, whose two threads share one CPU, so that each is throttled whenever it is."""
    stat = {name: int(value) for name, value in map(str.split, cpu_stat.splitlines())}
    throttled = stat.get("throttled_usec", stat.get("throttled_time", 0) / 1e3) / 1e6
    throttled_share = min(1, throttled / (0.1 * stat["nr_periods"]))
    life = seconds_by(db, "kind", tid=thread.tid)
    assert life["throttle"] > 0.9 * throttled_share * thread.lived > 0.3, (thread, life, stat)
    assert life["throttle"] + life["runqueue"] == approx(sum(life.values()) - thread.ran, rel=0.05)
    assert largest(seconds_by(db, "function", tid=thread.tid, kind="throttle")) == "spin"


def check_stuck(db: Path) -> None:
    """Each thread of workloads/waits/stuck.c waited for all the time that was sampled."""
    (hooked,) = query(db, "SELECT total(value) / 1e9 AS s FROM tallies JOIN windows ON id = "
                          "window_id WHERE tier = 0 AND cause = 'wait_hooked_ns'")
    for function, kind in STUCK.items():
        found = rows(db, comm="stuck", function=function, kind=kind)
        assert sum(row["seconds"] for row in found) == approx(hooked["s"], rel=0.03), function
        assert sum(row["waits"] for row in found) == 1, function
        assert all("[cut]" not in stack and function in stack
                   for stack in stacks(db, comm="stuck", function=function, kind=kind))
    assert largest(seconds_by(db, "blocker", 3, function="stop")) == "do_signal_stop"


@contextlib.contextmanager
def cpu_quota(cpus: float) -> Iterator[Cgroup]:
    """A cgroup that may use so much, under whichever version has the controller."""
    old = run("findmnt", "-n", "-t", "cgroup", "-O", "cpu", "-o", "TARGET", status=None).stdout
    with cgroup("quota") as group:
        if not old:
            (group.folder.parent / "cgroup.subtree_control").write_text("+cpu")
            (group.folder / "cpu.max").write_text(f"{int(cpus * 100000)} 100000")
            yield group
            return
        limited = Cgroup(Path(old.split()[0], group.folder.name))
        limited.folder.mkdir()
        try:
            (limited.folder / "cpu.cfs_quota_us").write_text(str(int(cpus * 100000)))
            yield limited
        finally:
            wait_for(limited.remove)
