"""The daemon at its defaults on this machine. The repeats run side by side."""
import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tests.bench import load, self_profile
from tests.bench.context import Bench
from tests.bench.processes import measure, running
from tests.bench.results import MIB, Result, Target
from tests.service.support import cpu_seconds, family, status_field
from tests.support import STALLSCOPE


def family_cpu_seconds(pid: int) -> float:
    """With its symbol readers, whether they still run or not."""
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ended = sum(map(int, after_name[13:15])) / os.sysconf("SC_CLK_TCK")
    return ended + sum(map(cpu_seconds, family(pid)))


def wake_ups(pid: int) -> dict[str, int]:
    """By thread, since those of a symbol reader may be gone at the next reading."""
    return {task.name: status_field(task / "status", "voluntary_ctxt_switches")
            for member in family(pid) for task in Path(f"/proc/{member}/task").iterdir()}


def resident_bytes(pid: int) -> int:
    """A child runs the same program, so only its anonymous pages are its own."""
    return 1024 * sum(
        status_field(Path(f"/proc/{member}/status"), "VmRSS" if member == pid else "RssAnon")
        for member in family(pid))


def watch(pids: Sequence[int], seconds: int, what: str, most_cpu: float = 0.4) -> list[Result]:
    before = [(family_cpu_seconds(pid), wake_ups(pid)) for pid in pids]
    time.sleep(seconds)
    percent, rates = [], []
    for pid, (cpu, woken) in zip(pids, before):
        percent.append(100 * (family_cpu_seconds(pid) - cpu) / seconds)
        rates.append(sum(count - woken.get(thread, 0)
                         for thread, count in wake_ups(pid).items()) / seconds)
    return [Result(f"Daemon {what}: CPU", "% of a core", percent, Target(most_cpu)),
            Result(f"Daemon {what}: resident", "MiB", [resident_bytes(pid) / MIB for pid in pids],
                   Target(64)),
            Result(f"Daemon {what}: wake-ups", "a second", rates)]


def run(bench: Bench) -> Iterator[Result]:
    settings = bench.settings
    config = bench.folder / "defaults.conf"
    config.touch()
    with load.server(), contextlib.ExitStack() as daemons:
        pids = []
        for number in range(settings.repeats):
            folder = bench.folder / f"daemon{number}"
            folder.mkdir()
            pids.append(daemons.enter_context(running(
                STALLSCOPE, "daemon", "--config", config, "--db", folder / "profile.db")).pid)
        time.sleep(settings.warm_up)
        yield from watch(pids, settings.watch, "beside a busy server", 0.25)
        with load.build(bench.folder):
            time.sleep(settings.warm_up / 2)
            yield from watch(pids, settings.watch, "beside the server and a build")
            if settings.settle:
                profile = bench.folder / "self.db"
                time.sleep(settings.settle * 3 / 4)
                measure(*self_profile.recorder(profile), "-p", pids[0], "-d", settings.settle // 4)
                yield from watch(pids, settings.watch,
                                 f"after {settings.settle // 60} minutes more of that")
                yield Result("Daemon in all that time: peak resident, without the parser", "MiB",
                             [status_field(Path(f"/proc/{pid}/status"), "VmHWM") / 1024
                              for pid in pids])
                yield from self_profile.parts("the daemon", profile)
