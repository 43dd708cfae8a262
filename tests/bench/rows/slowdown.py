"""How much longer a CPU-bound program takes while it is sampled."""
from collections.abc import Iterator

from tests import support
from tests.bench import profilers
from tests.bench.context import Bench
from tests.bench.processes import PROGRAMS, Command
from tests.bench.results import Result, Target, interleave

HERTZ = 4000
SECONDS = 1


def stolen_percent(profiler: Command) -> float:
    """By the program's own clock, so that a profiler's start and end do not count."""
    return 100 * float(support.run(*profiler, PROGRAMS / "stolen_time", SECONDS).stdout)


def run(bench: Bench) -> Iterator[Result]:
    db, data = bench.folder / "slowdown.db", bench.folder / "slowdown.data"
    stolen = interleave(bench.settings.slowdown_rounds, {
        "alone": lambda: stolen_percent(()),
        "floor": lambda: stolen_percent(profilers.floor_probe("empty", HERTZ)),
        "ours": lambda: stolen_percent((*profilers.stallscope_record(db, HERTZ), "--")),
        "perf": lambda: stolen_percent((*profilers.perf_record(data, HERTZ), "--")),
    })
    percent = {name: [taken - alone for taken, alone in zip(rounds, stolen["alone"])]
               for name, rounds in stolen.items()}
    measure = f"Slowdown of a CPU-bound program at {HERTZ} Hz"
    yield Result(measure, "%", percent["ours"], Target(1, of_peer=True), "perf", percent["perf"])
    yield Result(measure, "%", percent["ours"], None, "empty BPF program", percent["floor"])
