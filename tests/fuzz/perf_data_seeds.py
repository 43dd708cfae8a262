"""Small recordings that between them hold every record and field that import reads."""
from collections.abc import Iterator

from tests import perf_writer as pw
from tests.perf_writer import ROUND, SECOND, Event, Recording, halves, padded, string, words

APP = 0x400000


def everything() -> Recording:
    event = Event("cycles:ppp", 0, 0, 1, pw.EVERY_FIELD, 0,
                  pw.FORMAT_GROUP | pw.FORMAT_ID | pw.FORMAT_LOST, pw.BRANCH_ANY)
    other = Event("sched:sched_switch:u", 2, 300, 2, pw.BASIC | pw.IDENTIFIER | pw.BRANCH_STACK,
                  branch_type=pw.BRANCH_CALL_STACK)
    branches = [(APP + 64, APP, 1), (APP + 9, APP + 32, 2)]
    return Recording([event, other], [
        event.comm(0, "app"), event.mmap(0, "/gone/app"), event.fork(1, 100, 101),
        event.sideband(1, 0, halves(2**32 - 1, 0) + words(2**63, 4096, 2**63)
                       + padded("[kernel.kallsyms]_text"), pw.KERNEL),
        event.sideband(17, 2, words(2**63 + 8192) + halves(64, 1) + padded("bpf_prog_0_x")),
        event.sideband(19, 2, words(7) + padded("/web.service")),
        event.sample(SECOND, APP, tid=101, read=words(2, 5, 1, 0, 6, 2, 0), branches=branches,
                     chain=[pw.CONTEXT_KERNEL, 2**63, pw.CONTEXT_USER, APP, APP + 99], cgroup=7),
        ROUND, event.sideband(2, 3, words(1, 5)), event.sideband(13, 0, words(9)),
        event.sideband(5, 4, words(4, 1, 1)), pw.record(78, words(2, 2) + padded("renamed")),
        other.sample(30 * SECOND, APP, branches=branches), ROUND,
        event.sideband(4, 31 * SECOND, halves(100, 100, 101, 100) + words(0)),
        pw.build_id("/gone/app", b"\1" * 16), pw.record(66, halves(8, 0)) + bytes(8),
    ], extra_features={
        2: pw.build_id("[kernel.kallsyms]", b"\2" * 20), 8: string("AMD EPYC"),
        11: halves(2) + string("/usr/bin/perf") + string("record"), 21: words(SECOND, 30 * SECOND),
        29: halves(1, 1) + words(1_700_000_000 * SECOND, 0)})


def ibs() -> Recording:
    fetch = Event("ibs_fetch//", pw.IBS_FETCH, 0, 1, pw.BASIC | pw.RAW)
    op = Event("ibs_op//", pw.IBS_OP, 1 << 16, 2, pw.BASIC | pw.RAW)
    return Recording([fetch, op], [
        fetch.mmap(0, "/gone/app"), fetch.sample(5, APP, raw=pw.fetch_registers(APP, 30, [55])),
        op.sample(4, APP, raw=pw.load_registers(APP, 200, 3))])


def seeds() -> Iterator[bytes]:
    for recording in (everything(), ibs()):
        yield from (recording.file(), recording.file(killed=True), recording.pipe())
    for kind in (81, 83):
        yield Recording(ibs().events, pw.compressed(ibs().records, kind, 150)).pipe() + b"[ ok ]\n"
