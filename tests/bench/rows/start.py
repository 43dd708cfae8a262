"""From starting the process to the first run of its BPF program."""
import time
from collections.abc import Iterator

from tests.bench import bpf_statistics, load, profilers
from tests.bench.context import Bench
from tests.bench.processes import Command, running
from tests.bench.results import Result, Target, interleave
from tests.support import STALLSCOPE


def milliseconds(command: Command) -> float:
    began = time.monotonic()
    with running(*command) as process:
        bpf_statistics.wait_for_first_sample(process)
        return 1000 * (time.monotonic() - began)


def run(bench: Bench) -> Iterator[Result]:
    db = bench.folder / "start.db"

    def record() -> float:
        db.unlink(missing_ok=True)
        return milliseconds((STALLSCOPE, "record", "--quiet", "--db", db))

    with bpf_statistics.enabled(), load.server():
        times = interleave(3 * bench.settings.repeats, {
            "ours": record, "bpftrace": lambda: milliseconds(profilers.bpftrace(997, 600))})
    yield Result("Start to first sample", "ms", times["ours"], Target(300),
                 "bpftrace", times["bpftrace"])
