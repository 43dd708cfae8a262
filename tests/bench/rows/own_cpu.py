"""Each profiler's own CPU time, from its start to a report with names."""
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.bench import load, profilers, self_profile, sqlite_floor
from tests.bench.context import Bench
from tests.bench.processes import Command, measure
from tests.bench.results import MIB, Result, Target
from tests.support import STALLSCOPE

HERTZ = 999
A_HALF = Target(1 / 2, of_peer=True)
FLAT_PERF = "perf, report without call graphs"
WHOLE, DWARF_PERF = "with whole stacks", "perf --call-graph dwarf"
PEERS = {"perf": A_HALF, "bpftrace": A_HALF, FLAT_PERF: None, sqlite_floor.NAME: None}


def own_profile(bench: Bench, unwind: str) -> Path:
    return bench.folder / f"self-{unwind}.db"


def profiled_record(bench: Bench, unwind: str, seconds: int) -> Command:
    return (*self_profile.recorder(own_profile(bench, unwind)), "--",
            *profilers.stallscope_record(bench.folder / f"seen-{unwind}.db", HERTZ, unwind),
            "-d", seconds)


def profile_together(bench: Bench, seconds: int) -> dict[str, float]:
    db, data = bench.folder / "own.db", bench.folder / "own.data"
    whole_db, whole_data = bench.folder / "whole.db", bench.folder / "whole.data"
    commands = [(*profilers.stallscope_record(whole_db, HERTZ, "auto"), "-d", seconds),
                (*profilers.perf_record(whole_data, HERTZ, "dwarf"), "-a", "--", "sleep", seconds),
                (*profilers.stallscope_record(db, HERTZ), "-d", seconds),
                (*profilers.perf_record(data, HERTZ), "-a", "--", "sleep", seconds),
                profilers.bpftrace(HERTZ, seconds),
                profiled_record(bench, "fp", seconds), profiled_record(bench, "auto", seconds)]
    with load.server(), load.build(bench.folder), ThreadPoolExecutor(len(commands)) as pool:
        whole, dwarf, ours, perf, bpftrace, *_ = pool.map(lambda words: measure(*words), commands)
    report = (*profilers.PERF_REPORT, "-i", data)
    whole_floor = whole.cpu * self_profile.outside_share(own_profile(bench, "auto"))
    whole += measure(STALLSCOPE, "report", "--db", whole_db, "--limit", 0)
    dwarf += measure(*profilers.PERF_REPORT, "-i", whole_data)
    whole_data.unlink()
    return {
        WHOLE: whole.cpu,
        "whole floor": whole_floor,
        "peak": whole.peak_bytes / MIB,
        "perf's peak": dwarf.peak_bytes / MIB,
        DWARF_PERF: dwarf.cpu,
        "stallscope": (ours + measure(STALLSCOPE, "report", "--db", db, "--limit", 0)).cpu,
        self_profile.OUTSIDE: ours.cpu * self_profile.outside_share(own_profile(bench, "fp")),
        "perf": (perf + measure(*report)).cpu,
        FLAT_PERF: (perf + measure(*report, *profilers.WITHOUT_GRAPHS)).cpu,
        "bpftrace": bpftrace.cpu,
        sqlite_floor.NAME: sqlite_floor.copy_rows(db).cpu,
    }


def run(bench: Bench) -> Iterator[Result]:
    settings = bench.settings
    for seconds, repeats in ((settings.short, settings.repeats),
                             (settings.long, settings.long_repeats)):
        if not seconds:
            continue
        rounds = [profile_together(bench, seconds) for _ in range(repeats)]
        title = f"Own CPU to a named report, {seconds} s at {HERTZ} Hz"
        cpu = {name: [one[name] for one in rounds] for name in rounds[0]}
        for peer, target in PEERS.items():
            yield Result(title, "s", cpu["stallscope"], target, peer, cpu[peer])
        yield Result(f"{title}, in {self_profile.OUTSIDE} alone", "s", cpu[self_profile.OUTSIDE],
                     None, "perf", cpu["perf"])
        yield Result(f"{title}, {WHOLE}", "s", cpu[WHOLE], Target(0.15, of_peer=True), DWARF_PERF,
                     cpu[DWARF_PERF])
        yield Result(f"Of that: in {self_profile.OUTSIDE} alone", "s", cpu["whole floor"], None,
                     DWARF_PERF, cpu[DWARF_PERF])
        yield Result("Peak memory of that", "MiB", cpu["peak"], None, DWARF_PERF,
                     cpu["perf's peak"])
        yield from self_profile.parts(f"`record`, {seconds} s", own_profile(bench, "fp"))
