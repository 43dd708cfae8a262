"""Import of recordings with planted contents, in every shape that perf.data takes."""
import os
import pty
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests import perf_writer as pw
from tests.imported import edges, import_bytes, samples_by, stacks, tallies, totals
from tests.perf_writer import ROUND, SECOND, Event, Recording, halves, words
from tests.support import STALLSCOPE, background, query, run, scalar, stallscope, wait_for

CLOCK = Event()
APP, LIB = 0x400000, 0x7f0000000000


def mappings(event):
    return [event.comm(0, "app"), event.mmap(0, "/gone/app"), event.mmap(0, "/gone/lib.so", LIB)]


def simple(event=CLOCK, count=300, **fields):
    samples = [event.sample(SECOND + i, (APP if i % 3 else LIB) + 16, **fields)
               for i in range(count)]
    return Recording([event], mappings(event) + samples + [ROUND])


@pytest.mark.parametrize("wrapper", [None, 81, 83])
@pytest.mark.parametrize("mode", ["file", "pipe"])
@pytest.mark.parametrize("through", ["path", "stdin"])
def test_every_container(tmp_path, wrapper, mode, through):
    recording = simple()
    if wrapper:
        recording.records = pw.compressed(recording.records, wrapper)
    data, db = getattr(recording, mode)(), tmp_path / "imported.db"
    if through == "path":
        import_bytes(tmp_path, data)
    else:
        subprocess.run([STALLSCOPE, "import", "--db", db, "-"], input=data, check=True)
    assert samples_by(db, "image") == {"app": 200, "lib.so": 100}
    assert samples_by(db, "source, event, comm", "cpu_ns") == {("time", "cpu-clock", "app"): 300000}
    assert query(db, "SELECT kind, host, kernel, arch, cpu_family, cpu_model, cpus, dispatch_width,"
                     " ended FROM runs") == [dict(
                         kind="import", host="elsewhere", kernel="6.1.0-test", arch="x86_64",
                         cpu_family=25, cpu_model=17, cpus=4, dispatch_width=6, ended=1)]


def test_a_record_that_unpacks_to_more_than_any_buffer(tmp_path):
    samples = [CLOCK.sample(SECOND, APP)] * 40000
    wrapped = pw.compressed(mappings(CLOCK) + samples, piece=10**7)
    db, _ = import_bytes(tmp_path, Recording([CLOCK], wrapped).file())
    assert samples_by(db, "image") == {"app": 40000}


@pytest.mark.parametrize("size", [64, 96, 136, 256])
@pytest.mark.parametrize("mode", ["file", "pipe"])
def test_older_and_newer_attribute_sizes(tmp_path, size, mode):
    db, _ = import_bytes(tmp_path, getattr(simple(Event(attr_size=size)), mode)())
    assert samples_by(db, "image") == {"app": 200, "lib.so": 100}


def test_the_cgroup_is_found_after_every_other_field(tmp_path):
    event = Event(fields=pw.EVERY_FIELD,
                  branch_type=pw.BRANCH_ANY | pw.BRANCH_HW_INDEX | pw.BRANCH_COUNTERS)
    group = event.sideband(19, 0, words(77) + pw.padded("/system.slice/web.service"))
    sample = event.sample(SECOND, APP + 8, cpu=3, period=7, cgroup=77,
                          chain=[pw.CONTEXT_USER, APP + 8, LIB + 99],
                          branches=[(LIB + 5, APP + 1, 2)])
    db, _ = import_bytes(tmp_path, Recording([event], [group, *mappings(event), sample]).file())
    assert samples_by(db, "cgroup, node", "weight") == {("/system.slice/web.service", 1): 7}
    assert [frames[-2:] for frames in stacks(db)] == [("lib.so", "app")]
    assert edges(db) == {("lib.so", 5, "app", 1): 1}


def test_events_are_named_as_live_sampling_names_them(tmp_path):
    events = [
        Event("cpu_core/cycles:ppp/", 0, 4 << 32), Event("cpu_atom/cycles:ppp/", 0, 7 << 32),
        Event("cycles:u", 0, 0, flags=pw.EXCLUDE_KERNEL), Event("faults", 1, 2),
        Event("page-faults:P", 1, 2), Event("sched:sched_switch", 2, 316),
        Event("cpu/event=0xc3/pp", 4, 0xc3), Event("ibs_op//", pw.IBS_OP)]
    for number, event in enumerate(events, 1):
        event.id = number
    db, _ = import_bytes(tmp_path, Recording(events, [e.sample(9, APP) for e in events]).file())
    assert samples_by(db, "source, event, filter") == {
        ("time", "cycles", ""): 2, ("time", "cycles", "mode=user"): 1,
        ("event", "page-faults", ""): 1, ("event", "page-faults#2", ""): 1,
        ("event", "sched:sched_switch", ""): 1, ("event", "cpu/event=0xc3/", ""): 1,
        ("event", "ibs_op//", ""): 1}
    reasons = {row["source"]: row["reason"] for row in query(db, "SELECT * FROM missing_sources")}
    assert set(reasons) == {"ibs-fetch", "ibs-op", "lbr", "counters"}
    assert "only with -R" in reasons["ibs-op"] and "only with" not in reasons["ibs-fetch"]


def test_a_group_read_weighs_each_member_by_its_rise(tmp_path):
    shape = dict(fields=pw.BASIC | pw.READ, read_format=pw.FORMAT_GROUP | pw.FORMAT_ID | 3)
    leader, member = Event("cycles", 0, 0, 1, **shape), Event("instructions", 0, 1, 2, **shape)
    readings = [(APP, 100, 50), (LIB, 300, 50), (LIB, 350, 57)]
    samples = [leader.sample(SECOND + a, ip, read=words(2, 9, 9, a, 1, b, 2))
               for ip, a, b in readings]
    db, _ = import_bytes(tmp_path, Recording([leader, member], mappings(leader) + samples).file())
    assert samples_by(db, "event, image", "weight") == {
        ("cycles", "app"): 100, ("cycles", "lib.so"): 250,
        ("instructions", "app"): 50, ("instructions", "lib.so"): 7}
    assert samples_by(db, "event") == {"cycles": 3, "instructions": 2}


def test_losses_are_tallied_once(tmp_path):
    event = Event(read_format=pw.FORMAT_ID | pw.FORMAT_LOST)
    dummy = Event("dummy", 1, 9, id=2)
    db, said = import_bytes(tmp_path, Recording([event, dummy], [
        event.sample(5, APP), dummy.sideband(2, 6, words(2, 40)), event.sideband(13, 7, words(3)),
        event.sideband(5, 8, words(8, 1, 1)), Event(id=99).sample(9, APP),
        event.sideband(13, 0, words(42))]).file())
    assert tallies(db, "lost") == {"ring_full": 42, "hardware": 3, "unknown_event": 1}
    assert tallies(db, "note")["throttles"] == 1
    assert tallies(db, "taken") == {"": 47} and "46 lost" in said


@pytest.mark.parametrize("rounds", [True, False])
def test_a_mapping_applies_from_its_time_whichever_ring_held_it(tmp_path, rounds):
    """Without rounds, the mappings come further after their samples than memory holds."""
    steps, per_step, records = 20, 5000, []
    late = [CLOCK.mmap(SECOND + step * per_step, f"/gone/v{step}") for step in range(steps)]
    for step in range(steps):
        records += [CLOCK.sample(SECOND + step * per_step + 1 + i, APP)
                    for i in range(per_step - 1)]
        records += [ROUND, late[step]] if rounds else []
    db, _ = import_bytes(tmp_path, Recording([CLOCK], records + ([] if rounds else late)).file())
    assert samples_by(db, "image") == {f"v{step}": per_step - 1 for step in range(steps)}


def test_windows_follow_the_recorded_clock(tmp_path):
    noon = 1_700_000_000
    recording = Recording([CLOCK], [CLOCK.sample(t * SECOND, APP) for t in (51, 59, 60, 10**6)],
                          extra_features={29: halves(1, 1) + words(noon * SECOND, 50 * SECOND)})
    db, _ = import_bytes(tmp_path, recording.file())
    assert samples_by(db, "start_ms, end_ms") == {
        ((noon + 1) * 1000, (noon + 10) * 1000): 2, ((noon + 10) * 1000, (noon + 20) * 1000): 1,
        ((noon + 10**6 - 50) * 1000, (noon + 10**6 - 50) * 1000 + 1): 1}
    assert scalar(db, "SELECT count(*) FROM windows") == 4


@pytest.mark.parametrize("mode", ["file", "pipe"])
def test_without_a_clock_the_last_sample_is_as_old_as_the_file(tmp_path, mode):
    path, db = tmp_path / "perf.data", tmp_path / "imported.db"
    records = [CLOCK.sample(5 * SECOND, APP), ROUND, ROUND, CLOCK.sample(65 * SECOND, APP)]
    path.write_bytes(getattr(Recording([CLOCK], records), mode)())
    os.utime(path, (1_600_000_000, 1_600_000_000))
    stallscope("import", "--db", db, path)
    assert query(db, "SELECT min(start_ms) AS first, max(end_ms) AS last FROM windows") == [
        dict(first=1_599_999_940_000, last=1_600_000_000_001)]


def test_guest_addresses_do_not_get_the_hosts_images(tmp_path):
    db, _ = import_bytes(tmp_path, simple(mode=pw.GUEST_USER).file())
    assert samples_by(db, "image") == {"[unknown]": 300}


def test_a_branch_stack_of_calls_is_a_call_chain(tmp_path):
    event = Event(fields=pw.BASIC | pw.BRANCH_STACK, branch_type=pw.BRANCH_CALL_STACK)
    db, _ = import_bytes(tmp_path, simple(event, 1, branches=[(APP + 40, LIB, 0)]).file())
    assert [frames[-2:] for frames in stacks(db)] == [("app", "lib.so")] and not edges(db)


@pytest.mark.parametrize("kinds, ranges", [(pw.BRANCH_ANY, 1), (pw.BRANCH_ANY_CALL, 0)])
def test_only_a_full_branch_history_gives_ranges(tmp_path, kinds, ranges):
    event = Event(fields=pw.BASIC | pw.BRANCH_STACK, branch_type=kinds)
    branches = [(APP + 40, LIB, 2), (LIB + 9, APP + 32, 2)]
    db, _ = import_bytes(tmp_path, simple(event, 1, branches=branches).file())
    assert sum(edges(db).values()) == 2
    assert scalar(db, "SELECT count(*) FROM range_sums") == ranges


def ibs_recording(cpuid, caps):
    fetch = Event("ibs_fetch//", pw.IBS_FETCH, 1 << 57, 1, pw.BASIC | pw.RAW)
    op = Event("ibs_op//", pw.IBS_OP, 1 << 19, 2, pw.BASIC | pw.RAW)
    return Recording([fetch, op], mappings(fetch) + [
        fetch.sample(1, APP, raw=pw.fetch_registers(APP, 30, [51, 53], caps)),
        fetch.sample(2, APP, raw=pw.fetch_registers(APP, 500, [58, 60], caps)),
        fetch.sample(3, APP, raw=halves(caps) + bytes(32)),
        op.sample(4, LIB, raw=pw.load_registers(LIB, 200, 2, caps)),
        op.sample(5, LIB, raw=pw.load_registers(LIB, 300, 3, caps))], cpuid)


@pytest.mark.parametrize("cpuid, caps, killed, fetches, other_ccx", [
    ("AuthenticAMD,25,17,1", 0xbff, False, (1, 1, 0, 1), 1),
    ("AuthenticAMD,25,17,1", 0xbff, True, (1, 1, 0, 1), 1),
    ("AuthenticAMD,23,49,0", 0x3ff, False, (1, 0, 0, 1), 0),
    ("AuthenticAMD,25,1,1", 0x3ff, False, (0, 0, 1, 0), 0),
    ("AuthenticAMD,25,1,1", 0x3ff, True, (0, 0, 0, 0), 0)])
def test_ibs_is_decoded_for_the_recordings_cpu(tmp_path, cpuid, caps, killed, fetches, other_ccx):
    db, _ = import_bytes(tmp_path, ibs_recording(cpuid, caps).file(killed))
    (fetch,) = query(db, "SELECT sum(latency), sum(ic_misses), sum(oc_misses), sum(pages_16k),"
                         " sum(pages_2m) FROM fetch_sums WHERE level = 0")
    assert tuple(fetch.values()) == (530, *fetches)
    (op,) = query(db, "SELECT sum(latency), sum(from_dram), sum(from_other_ccx) FROM op_sums"
                      " WHERE level = 0")
    assert tuple(op.values()) == (500, 1, other_ccx)
    assert tallies(db, "lost") == {"malformed": 1}
    assert set(totals(db, "SELECT source, event, filter, 1 FROM streams")) == {
        ("ibs-fetch", "ibs-fetch", ""), ("ibs-op", "ibs-op", "")}


def test_latency_filter(tmp_path):
    db, _ = import_bytes(tmp_path, ibs_recording("", 0xbff).file(), "--min-latency", 250)
    assert tallies(db, "filtered") == {"latency": 2} and tallies(db, "stored") == {"": 2}


@pytest.mark.parametrize("flag, value, kept", [
    ("mode", "kernel", 1), ("cpu", "2", 2), ("tid", "101", 6), ("thread", "app", 3),
    ("thread", "worker", 4)])
def test_task_filters(tmp_path, flag, value, kept):
    db, _ = import_bytes(tmp_path, Recording([CLOCK], [
        CLOCK.comm(0, "app"), CLOCK.sample(1, 2**64 - 4096, mode=pw.KERNEL),
        CLOCK.fork(2, 100, 101), *[CLOCK.sample(3, APP, tid=101, cpu=2)] * 2,
        CLOCK.comm(4, "worker", tid=101), *[CLOCK.sample(5, APP, tid=101)] * 4]).file(),
        f"--{flag}", value)
    assert samples_by(db, "filter") == {f"{flag}={value}": kept}
    assert tallies(db, "filtered") == {flag: 7 - kept}


def test_progress_shows_only_on_a_terminal(tmp_path):
    _, said = import_bytes(tmp_path, simple(count=3000).file())
    assert "importing" not in said and "imported 3000 samples" in said
    ours, theirs = pty.openpty()
    subprocess.run([STALLSCOPE, "import", "--db", tmp_path / "b.db", tmp_path / "perf.data"],
                   stderr=theirs, env={**os.environ, "TERM": "xterm"}, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        assert b"importing: " in terminal.read(4096)


def catches_interrupts(pid):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").open())
    return int(status["SigCgt"], 16) & 1 << signal.SIGINT - 1


def test_ctrl_c_lets_a_pipe_run_to_its_end(tmp_path):
    db, before_ms = tmp_path / "imported.db", time.time() * 1000
    with background(STALLSCOPE, "import", "--db", db, "-", stdin=subprocess.PIPE) as process:
        wait_for(lambda: catches_interrupts(process.pid))
        process.send_signal(signal.SIGINT)
        process.communicate(simple().pipe())
    assert process.returncode == 0 and tallies(db, "stored") == {"": 300}
    assert before_ms - 1 <= scalar(db, "SELECT start_ms FROM runs") <= time.time() * 1000


@pytest.mark.parametrize("rounds", [True, False])
def test_ten_times_the_recording_takes_the_same_memory(tmp_path, rounds):
    event, chance = Event(fields=pw.BASIC | pw.CALLCHAIN), random.Random(1)
    shapes = [event.sample(0, APP + 16 * i, chain=[pw.CONTEXT_USER, APP + 16 * i, *[LIB + 9] * 8])
              for i in range(500)]
    peaks = []
    for count in (50_000, 500_000):
        records = mappings(event)
        for i, shape in enumerate(chance.choices(shapes, k=count)):
            records.append(shape[:24] + words(SECOND + i * 10**6) + shape[32:])
            records += [ROUND] * (rounds and i % 1000 == 0)
        path, db = tmp_path / "perf.data", tmp_path / f"{count}.db"
        path.write_bytes(Recording([event], records).file())
        result = run("time", "-f", "%M", STALLSCOPE, "import", "--db", db, path)
        peaks.append(int(result.stderr.split()[-1]))
        assert tallies(db, "stored") == {"": count}
    path.unlink()
    assert peaks[1] < peaks[0] + 4096, "KiB; SQLite's page cache fills, and nothing else may grow"
