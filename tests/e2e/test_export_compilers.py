"""bolt and llvm, from the true branches of a program that is single-stepped."""
import re
from pathlib import Path

import pytest

from tests import perf_writer as perf
from tests.support import BUILD, WORKLOADS, compile_c, run, stallscope

BOLT = Path("/usr/lib/llvm-19/bin")
SOURCE = WORKLOADS / "branchy.c"
DEPTH = 16


def record_by_stepping(program, with_branches=True):
    """Stacks follow each other without a gap or an overlap, so each branch is counted once."""
    lines = [line.split() for line in
             run(BUILD / "tests/tools/step_branches", program, "trace").stdout.splitlines()]
    event = perf.Event("cycles", 0, fields=perf.BASIC | perf.BRANCH_STACK * with_branches,
                       branch_type=perf.BRANCH_ANY * with_branches)
    records = [event.comm(1, program.name)] + [
        event.mmap(2, path, int(start), length=int(end) - int(start), offset=int(offset))
        for _, start, end, offset, path in (line for line in lines if line[0] == "map")]
    branches = [(int(line[1]), int(line[2]), 2) for line in lines if line[0] == "branch"]
    for at in range(0, len(branches), DEPTH):
        stack = branches[at:at + DEPTH][::-1]
        records.append(event.sample(10 + at, stack[0][1], branches=stack))
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    records.insert(0, perf.build_id(str(program), bytes.fromhex(build_id)))

    recording, db = program.with_suffix(".data"), program.with_suffix(f".{with_branches}.db")
    recording.write_bytes(perf.Recording([event], records).pipe())
    stallscope("import", recording, "--db", db)
    return db


@pytest.fixture(scope="module", params=["-pie", "-no-pie"])
def program(request, tmp_path_factory):
    path = compile_c(SOURCE, tmp_path_factory.mktemp("branchy") / "branchy", request.param, "-fPIE",
                     "-fdebug-info-for-profiling", "-Wl,--emit-relocs,--build-id", compiler="clang")
    return path, record_by_stepping(path)


def optimize(binary, fdata):
    optimized = binary.with_suffix(".bolt")
    log = run(BOLT / "llvm-bolt", binary, "-data", fdata, "-o", optimized,
              "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions")
    assert run(optimized).stdout == run(binary).stdout
    return log.stdout + log.stderr


def test_bolt_accepts_the_branches(program):
    binary, db = program
    preaggregated, fdata = binary.with_suffix(".preagg"), binary.with_suffix(".fdata")
    remarks = stallscope("export", "bolt", "--db", db, "--image", "branchy", "-o", preaggregated)
    assert re.search(r"\d+ branch records in \d+ functions, which have 100.0%", remarks.stderr)

    log = run(BOLT / "perf2bolt", binary, "--pa", "-p", preaggregated, "-o", fdata).stdout
    assert re.search(r"traces mismatching disassembled function contents: 0\b", log)
    calls = {target: int(count) for target, count in
             re.findall(r"^1 main \w+ 1 (\S+) 0 0 (\d+)$", fdata.read_text(), re.MULTILINE)}
    assert (calls["collatz_steps/1"], calls["rarely"]) == (400, 40)
    assert "invalid (possibly stale)" not in optimize(binary, fdata)


def test_llvm_profgen_and_clang_accept_the_branches(program):
    binary, db = program
    exported, profile = binary.with_suffix(".txt"), binary.with_suffix(".prof")
    stallscope("export", "llvm", "--db", db, "--image", "branchy", "-o", exported)
    run("llvm-profgen-14", "--binary", binary, "--unsymbolized-profile", exported,
        "--format=text", "-o", profile)
    entries = dict(re.findall(r"^(\w+):\d+:(\d+)$", profile.read_text(), re.MULTILINE))
    assert (entries["collatz_steps"], entries["rarely"]) == ("400", "40")

    code = run("clang", "-O2", "-g", "-Werror", "-fdebug-info-for-profiling",
               f"-fprofile-sample-use={profile}", "-S", "-emit-llvm", "-o", "-", SOURCE).stdout
    assert "branch_weights" in code


def test_plain_samples_serve_bolt_but_not_llvm(program):
    binary, _ = program
    db, fdata = record_by_stepping(binary, with_branches=False), binary.with_suffix(".plain")
    remarks = stallscope("export", "bolt", "--db", db, "--image", "branchy", "-o", fdata).stderr
    assert "no branch stacks" in remarks
    assert "collatz_steps/1" in fdata.read_text()
    assert int(re.search(r"(\d+) out of \d+ functions .* have non-empty execution profile",
                         optimize(binary, fdata))[1]) >= 2
    refusal = stallscope("export", "llvm", "--db", db, "--image", "branchy", status=1)
    assert "cannot work from plain samples" in refusal.stderr and not refusal.stdout


def test_several_builds_are_listed(program):
    _, db = program
    refusal = stallscope("export", "bolt", "--db", db, status=2).stderr
    assert "(branchy," in refusal and "(libc.so.6," in refusal
