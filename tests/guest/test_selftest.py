"""selftest knows nothing of the model, which is told by address what each workload suffers."""
import json

import pytest

from tests.guest.rig import STALLSCOPE, Branch, Code, Fetch, Op, boot, by_address
from tests.support import run

# Where x86-64 Linux loads a position-independent program without address randomisation.
LOAD_ADDRESS = 0x555555554000

CACHE_MISS = Fetch(90, at=0, ic_miss=True, oc_miss=True, l2_miss=True)
TLB_MISS = Fetch(90, at=0, l1_tlb_miss=True, l2_tlb_miss=True)
FROM_DRAM = Op(at=0, data=0, load=True, dc_miss=True, l2_miss=True, source=3, latency=300)
MISPREDICTED = Op(at=0, data=0, branch=True, taken=True, mispredicted=True)

# Not `time`: on a busy host the guest's CPU clock runs on while the guest is stopped.
SCRIPT = """
cache_kallsyms
background off
echo 0 >/proc/sys/kernel/randomize_va_space
selftest() {
    dd if=/$1 of=/proc/pmu_model/code bs=4096
    status=0
    stallscope selftest -d 600ms --format json --source $2 >$1.json || status=$?
    echo $status >$1.status
}
selftest right ibs-fetch,ibs-op,lbr,counters
selftest wrong ibs-fetch,ibs-op,lbr
"""


def code(name, mispredicted=False, **registers):
    (line,) = (line for line in run("nm", "-S", STALLSCOPE).stdout.splitlines()
               if line.endswith(f" workload_{name}"))
    offset, size = (int(word, 16) for word in line.split()[:2])
    start = LOAD_ADDRESS + offset
    stack = [Branch(start + 8, start, mispredicted)] * 4
    return Code(start, start + size, stack=stack, **registers)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    right = by_address(
        code("code_footprint", fetch=CACHE_MISS), code("pointer_chase", op=FROM_DRAM),
        code("random_branch", True, op=MISPREDICTED), code("plain_loop"))
    wrong = by_address(
        code("code_footprint", fetch=TLB_MISS), code("pointer_chase", op=MISPREDICTED),
        code("random_branch", op=FROM_DRAM), code("plain_loop", True))
    return boot(tmp_path_factory.mktemp("guest"), programs=[STALLSCOPE], script=SCRIPT,
                files={"/right": right, "/wrong": wrong})


def outcomes(guest, name, result):
    return {(row["source"], row["check"]): row["detail"].split(":")[0]
            for row in json.loads(guest.text(f"{name}.json")) if row["result"] == result}


def test_the_right_causes_pass(guest):
    assert outcomes(guest, "right", "failed") == outcomes(guest, "right", "not tested") == {}
    assert int(guest.text("right.status")) == 0
    assert outcomes(guest, "right", "passed") == {
        ("ibs-fetch", "code-footprint"): "instruction cache", ("ibs-fetch", "plain-loop"): "none",
        ("ibs-op", "pointer-chase"): "DRAM", ("ibs-op", "random-branch"): "mispredicts",
        ("ibs-op", "plain-loop"): "none", ("lbr", "random-branch"): "mispredicts",
        ("lbr", "plain-loop"): "none", ("counters", "plain-loop"): "0.80 instructions a cycle"}


def test_each_sampling_source_gets_an_overhead(guest):
    assert {source for source, _ in outcomes(guest, "right", "measured")} == {
        "ibs-fetch", "ibs-op", "lbr"}


def test_the_wrong_causes_fail_and_are_named(guest):
    assert int(guest.text("wrong.status")) == 1
    assert outcomes(guest, "wrong", "failed") == {
        ("ibs-fetch", "code-footprint"): "iTLB instead of instruction cache",
        ("ibs-op", "pointer-chase"): "mispredicts instead of DRAM",
        ("ibs-op", "random-branch"): "DRAM instead of mispredicts",
        ("lbr", "random-branch"): "none instead of mispredicts",
        ("lbr", "plain-loop"): "mispredicts instead of none"}
