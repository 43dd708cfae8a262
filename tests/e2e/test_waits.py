"""`record --source wait` against workloads that time their own waits."""
import os
import subprocess
import time

import pytest
from pytest import approx

from tests import wait_verdicts, waits
from tests.cgroups import cgroup
from tests.recording import recording, tallied
from tests.support import STALLSCOPE, background, needs_root, query, run, stallscope, wait_for

pytestmark = needs_root
RECORD = (STALLSCOPE, "record", "-q", "--source", "wait", "--db")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("waits")


@pytest.fixture(scope="module")
def kinds(folder):
    return waits.build("kinds", folder)


@pytest.fixture(scope="module")
def recorded(folder, kinds):
    output = run(*RECORD, folder / "kinds.db", "--", kinds, 4, folder / "synced").stdout
    return folder / "kinds.db", waits.threads(output)


@pytest.mark.parametrize("function", waits.KINDS)
def test_each_kind_matches_the_threads_own_clock(recorded, function):
    db, threads = recorded
    waits.check_thread(db, threads[function])


@pytest.mark.parametrize("function", ["sleep_briefly", "sleep_long", "await_events", "poll_socket"])
def test_each_wait_is_counted_once(recorded, function):
    db, threads = recorded
    found = waits.rows(db, function=function, kind=waits.KINDS[function])
    count = sum(row["waits"] for row in found)
    assert count == approx(threads[function].calls, rel=0.05)
    assert sum(row["length_ns"] for row in found) / 1e9 == approx(threads[function].slept, rel=0.1)


def test_a_stack_runs_from_the_threads_start_into_the_scheduler(recorded):
    for stack in waits.stacks(recorded[0], function="take_mutex", kind="lock"):
        # For a thread that is still asleep, some kernels' unwinders leave out the innermost frame.
        assert "[cut]" not in stack and "schedule" in stack[-2:]
        assert stack[stack.index("schedule") + 1:] in ([], ["__schedule"])
        assert stack.index("run") + 1 == stack.index("take_mutex")


def test_only_the_target_is_kept_and_waits_are_not_cpu_time(recorded):
    db, _ = recorded
    assert len(waits.seconds_by(db, "pid")) == 1
    assert not query(db, "SELECT * FROM hot_functions") + query(db, "SELECT * FROM stack_samples")
    assert tallied(db, "stored", "") == sum(row["samples"] for row in waits.rows(db))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-static", "-s"]), ("musl-gcc", ["-static", "-s"]), ("musl-gcc", []),
], ids=["stripped glibc", "stripped musl", "musl"])
def test_locks_are_told_from_condition_variables_in_other_builds(tmp_path, compiler, flags):
    headers = ["-idirafter", "/usr/include", "-idirafter",
               "/usr/include/" + run("gcc", "-print-multiarch").stdout.strip()]
    program = waits.build("kinds", tmp_path, *flags, *headers, compiler=compiler)
    db = tmp_path / "p.db"
    output = run(*RECORD, db, "--", program, 0.5, tmp_path / "file", "take_mutex", "await_work")
    for thread in waits.threads(output.stdout).values():
        found = waits.seconds_by(db, "kind", tid=thread.tid)
        assert found[waits.KINDS[thread.function]] == approx(thread.slept, rel=0.05)


@pytest.mark.parametrize("flag", ["--no-stacks", "--unwind=fp"])
def test_kinds_need_no_stack_copies(tmp_path, kinds, flag):
    db = tmp_path / "p.db"
    output = run(*RECORD, db, flag, "--", kinds, 0.5, tmp_path / "file", "take_mutex").stdout
    thread = waits.threads(output)["take_mutex"]
    assert waits.seconds_by(db, "kind", tid=thread.tid)["lock"] == approx(thread.slept, rel=0.05)
    assert bool(waits.rows(db, 2)) == (flag != "--no-stacks")


def test_a_quota_is_told_from_a_queue(tmp_path, kinds):
    with waits.cpu_quota(0.1) as group:
        output = run(*RECORD, tmp_path / "p.db", "--", "taskset", 1, *group.enter, kinds, 2,
                     tmp_path / "file", "spin").stdout
        waits.check_throttled(tmp_path / "p.db", waits.threads(output)["spin"],
                              (group.folder / "cpu.stat").read_text())


def test_a_noisy_neighbour_is_named_and_a_cgroup_selects(tmp_path, kinds):
    db = tmp_path / "p.db"
    with cgroup("victim") as victim, cgroup("noisy") as noisy, \
            recording(db, "--source", "wait", "--cgroup", victim.folder), \
            background(*victim.enter, kinds, 1, tmp_path / "file", "spin",
                       stdout=subprocess.DEVNULL) as spinning:
        wait_for(lambda: len(os.listdir(f"/proc/{spinning.pid}/task")) == 3)
        # A real-time priority leaves nothing to whatever else runs on this machine.
        run(*noisy.enter, "chrt", "--fifo", 1, kinds, 0.8, tmp_path / "file", "spin")
        spinning.wait()
    # The first look at open waits comes while the victims are starved.
    wait_verdicts.check_neighbour(db)


def test_waits_that_began_before_and_never_end_are_found(tmp_path):
    with background(waits.build("stuck", tmp_path), stdout=subprocess.PIPE) as stuck:
        stuck.stdout.readline()
        began = time.monotonic()
        time.sleep(0.5)
        run(*RECORD, tmp_path / "p.db", "-p", stuck.pid, "-d", "1s")
        waits.check_stuck(tmp_path / "p.db")
    lengths = [row["length_ns"] / 1e9
               for row in waits.rows(tmp_path / "p.db", function="lock_left_first")]
    assert 1.5 < max(lengths) < time.monotonic() - began + 5


def test_filters_that_cannot_apply_are_refused(tmp_path):
    result = stallscope("record", "--db", tmp_path / "p.db", "--source", "wait", "--cpu", "0",
                        "--", "true", status=2)
    assert "belongs to no CPU" in result.stderr


@pytest.mark.slow
def test_a_wait_of_half_a_minute_is_in_every_window_and_counted_once(tmp_path, kinds):
    db = tmp_path / "p.db"
    output = run(*RECORD, db, "--", kinds, 30, tmp_path / "file").stdout
    for thread in waits.threads(output).values():
        waits.check_thread(db, thread)
    by_window = waits.seconds_by(db, "window_id", function="sleep_long", kind="sleep")
    assert list(by_window.values())[1:3] == approx([7.5, 7.5], rel=0.03)
    assert sum(row["waits"] for row in waits.rows(db, function="sleep_long", kind="sleep")) == 1
