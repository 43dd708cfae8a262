"""How much longer a CPU-bound program takes while it is sampled."""
from collections.abc import Iterator

from tests import support
from tests.bench import profilers
from tests.bench.context import Bench
from tests.bench.processes import PROGRAMS, Command
from tests.bench.results import Result, Target, interleave

HERTZ = 4000


def loop_seconds(profiler: Command, millions: int) -> float:
    """By the program's own clock, so that a profiler's start and end do not count."""
    return float(support.run(*profiler, PROGRAMS / "deep_loop", millions).stdout)


def run(bench: Bench) -> Iterator[Result]:
    millions = round(100 / loop_seconds((), 100))
    db, data = bench.folder / "slowdown.db", bench.folder / "slowdown.data"
    seconds = interleave(bench.settings.slowdown_rounds, {
        "alone": lambda: loop_seconds((), millions),
        "floor": lambda: loop_seconds(profilers.empty_probe(HERTZ), millions),
        "ours": lambda: loop_seconds((*profilers.stallscope_record(db, HERTZ), "--"), millions),
        "perf": lambda: loop_seconds((*profilers.perf_record(data, HERTZ), "--"), millions),
    })
    percent = {name: [100 * (taken / alone - 1) for taken, alone in zip(times, seconds["alone"])]
               for name, times in seconds.items()}
    measure = f"Slowdown of a CPU-bound program at {HERTZ} Hz"
    yield Result(measure, "%", percent["ours"], Target(1, of_peer=True), "perf", percent["perf"])
    yield Result(measure, "%", percent["ours"], None, "empty BPF program", percent["floor"])
