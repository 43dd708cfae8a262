"""Functions with one kind of stall each. The tests work out by hand what these must report."""

from dataclasses import replace

from tests.guest.rig import Branch, Fetch, Op, Run

ROUNDS = 5

HIT = Fetch(5)
L1I_MISS = Fetch(40, at="+128", ic_miss=True, oc_miss=True)

FETCHES = {
    "icache_bound": [
        *[HIT] * 8,
        *[L1I_MISS] * 6,
        *[replace(L1I_MISS, latency=100, at="+192", l2_miss=True)] * 4,
        *[replace(L1I_MISS, latency=600, at="+256", l2_miss=True, l3_miss=True)] * 2,
        *[replace(L1I_MISS, latency=0, at="+320", l1_tlb_miss=True)] * 3,
    ],
    "itlb_bound": [
        *[Fetch(5, page_size_code=1, refill_latency=999)] * 10,  # no miss, so no refill
        *[Fetch(30, l1_tlb_miss=True, refill_latency=8)] * 6,
        *[Fetch(200, l1_tlb_miss=True, l2_tlb_miss=True, refill_latency=150)] * 3,
        Fetch(5, page_size_code=2),
    ],
    "opcache_bound": [Fetch(12, oc_miss=True)] * 14 + [HIT] * 6,
    "mixed_causes": [L1I_MISS] * 5 + [HIT] * 15,
    "no_stalls": [HIT] * 20,
    "alpha": [
        *[Fetch(8)] * 10,
        *[replace(L1I_MISS, latency=70, l2_miss=True)] * 2,
        # Aborted: the L2 bit, the page size and the refill are leftovers.
        *[Fetch(20, completed=False, physical_valid=False, l1_tlb_miss=True, l2_miss=True,
                page_size_code=2, refill_latency=777)] * 4,
        # Killed: everything but the latency is.
        *[Fetch(3, completed=False, physical_valid=False, oc_miss=True, l3_miss=True)] * 4,
    ],
}

# Each is full of leftovers: an op that is neither an access nor a branch, and a load that hit.
PLAIN = Op(taken=True, mispredicted=True, dc_miss=True, l2_miss=True, l1_tlb_miss=True,
           latency=999, source=3, remote=True, locked=True)
LOAD = Op(load=True, data="stack", l2_miss=True, latency=555, source=3, remote=True,
          refill_latency=444, mispredicted=True)
FROM_DRAM = Op(load=True, at="+128", data="lookup_table+100", dc_miss=True, l2_miss=True,
               latency=300, source=3)
TAKEN = Op(branch=True, taken=True, at="+200", target="+250")

OPS = {
    "dram_bound": [
        *[LOAD] * 4,
        *[FROM_DRAM] * 4,
        replace(FROM_DRAM, at="+136", data="heap+8", l2_miss=False, latency=14),  # from L2
        replace(FROM_DRAM, at="+144", data="zeroed_buffer+5000", source=2, latency=120),
        *[replace(FROM_DRAM, at="+152", data="anonymous", load=False, store=True)] * 2,
        *[Op(store=True, at="+152", data="file")] * 3,
        *[PLAIN] * 5,
    ],
    "remote_bound": [
        *[LOAD] * 5,
        *[replace(FROM_DRAM, remote=True, latency=700)] * 3,
        replace(FROM_DRAM, source=5, latency=400),
        replace(FROM_DRAM, source=1, latency=50, remote=True),  # its own CCX is never remote
        *[PLAIN] * 10,
    ],
    "dtlb_bound": [
        *[replace(LOAD, l1_tlb_miss=True, refill_latency=10)] * 6,
        *[replace(LOAD, l1_tlb_miss=True, l2_tlb_miss=True, refill_latency=110)] * 4,
        *[LOAD] * 6,
        *[replace(LOAD, linear_valid=False, l1_tlb_miss=True, l2_tlb_miss=True)] * 4,
    ],
    "mispredicting": [
        *[replace(TAKEN, mispredicted=True)] * 3,
        Op(branch=True, mispredicted=True, at="+100"),
        *[TAKEN] * 4,
        *[Op(branch=True, at="+100")] * 2,
        *[PLAIN] * 10,
    ],
    "mixed_causes": [replace(FROM_DRAM, latency=250)] * 2 + [LOAD] * 8 + [TAKEN] * 10,
    "no_stalls": [LOAD] * 10 + [TAKEN] * 6 + [Op(branch=True)] * 4,
    "alpha": [
        # Uncacheable: the miss and its latency are leftovers.
        *[replace(FROM_DRAM, uncached=True, source=7, latency=5000)] * 2,
        Op(store=True, write_combining=True),
        *[replace(LOAD, locked=True, completion_to_retire=200)] * 5,
        *[replace(LOAD, misaligned=True, width_code=6)] * 4,
        *[LOAD] * 8,
    ],
}

CALL, RETURN = 4, 6

STACKS = {
    "mispredicting": [
        [Branch("+300", "no_stalls", kind=CALL), Branch("+200", "+250", mispredicted=True),
         Branch("+100", "+150")],
        [Branch("no_stalls+80", "+305", kind=RETURN), Branch("+300", "no_stalls", kind=CALL),
         Branch("+200", "+250")],
    ],
    "alpha": [
        [Branch("+400", "getpid", kind=CALL), Branch("+100", "+150")],
    ],
}

# In millions of cycles; every other function gets 200.
TIME = {"no_stalls": 1500}

FUNCTIONS = sorted({*FETCHES, *OPS})


def fetch_runs(*functions):
    return [Run(name, fetches=FETCHES[name], rounds=ROUNDS) for name in functions or FETCHES]


def ibs_runs():
    return [Run(name, fetches=FETCHES.get(name, [HIT] * 20), ops=OPS.get(name, [PLAIN] * 20),
                rounds=ROUNDS) for name in FUNCTIONS]


def every_source_runs():
    return [replace(run, stacks=STACKS.get(run.function, ()),
                    events={"counter": TIME.get(run.function, 200) * 1_000_000})
            for run in ibs_runs()]
