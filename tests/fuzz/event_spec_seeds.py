from collections.abc import Iterable


def seeds() -> Iterable[str | bytes]:
    return [
        "cycles:u,instructions:k", "ExRetInstr:lbr", "r1000001a0", "msr/tsc/",
        "cpu/event=0x1a0,umask=1,cmask=8,name=mine/u", "{cycles,page-faults}:u",
        "cpu_atom/instructions,period=100000/pp", "l3_lookup_state.l3_miss", "faults/freq=99/",
        "sched:sched_switch", "L1-dcache-load-misses",
    ]
