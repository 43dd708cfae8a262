"""How much longer a CPU-bound program takes while it is sampled."""
from collections.abc import Iterator
from statistics import median

from tests import support
from tests.bench import profilers
from tests.bench.context import Bench
from tests.bench.processes import PROGRAMS, Command
from tests.bench.results import Result, Target, interleave

HERTZ = 4000
SECONDS = 0.4


def stolen_percent(profiler: Command) -> float:
    """By the program's own clock, so that a profiler's start and end do not count."""
    return 100 * float(support.run(*profiler, PROGRAMS / "stolen_time", SECONDS).stdout)


def median_percent(bench: Bench) -> dict[str, float]:
    """Of short rounds, since the host's interrupts cost more in some seconds than in others."""
    db, data = bench.folder / "slowdown.db", bench.folder / "slowdown.data"
    stolen = interleave(bench.settings.slowdown_rounds, {
        "alone": lambda: stolen_percent(()),
        "floor": lambda: stolen_percent(profilers.floor_probe("empty", HERTZ)),
        "ours": lambda: stolen_percent((*profilers.stallscope_record(db, HERTZ), "--")),
        "perf": lambda: stolen_percent((*profilers.perf_record(data, HERTZ), "--")),
    })
    return {name: median(rounds) - median(stolen["alone"]) for name, rounds in stolen.items()}


def run(bench: Bench) -> Iterator[Result]:
    repeats = [median_percent(bench) for _ in range(bench.settings.repeats)]
    ours, perf, floor = ([each[name] for each in repeats] for name in ("ours", "perf", "floor"))
    measure = f"Slowdown of a CPU-bound program at {HERTZ} Hz"
    yield Result(measure, "%", ours, Target(1, of_peer=True), "perf", perf)
    yield Result(measure, "%", ours, None, "empty BPF program", floor)
    yield Result(f"{measure}, less perf's in the same rounds", "points",
                 [each["ours"] - each["perf"] for each in repeats])
