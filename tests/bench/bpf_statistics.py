"""The kernel's run-time statistics of BPF programs."""
import contextlib
import ctypes
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BPF_STATS_RUN_TIME = 0
BPF_PROG_TYPE_PERF_EVENT = 7


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    """They are kept while the descriptor is open, so no sysctl changes."""
    descriptor = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(BPF_STATS_RUN_TIME)
    if descriptor < 0:
        raise OSError(-descriptor, f"cannot enable BPF statistics: {os.strerror(-descriptor)}")
    try:
        yield
    finally:
        os.close(descriptor)


def sampling_runs(pid: int) -> tuple[int, int]:
    """The runs and the nanoseconds of the process's perf_event programs."""
    programs = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = dict(line.partition(":\t")[::2] for line in path.read_text().splitlines())
            if fields.get("prog_type") == str(BPF_PROG_TYPE_PERF_EVENT):
                programs[fields["prog_id"]] = int(fields["run_cnt"]), int(fields["run_time_ns"])
    return sum(runs for runs, _ in programs.values()), sum(ns for _, ns in programs.values())


def wait_for_first_sample(process: subprocess.Popen[Any]) -> None:
    while process.poll() is None and not sampling_runs(process.pid)[0]:
        time.sleep(0.004)
