"""Runs programs and reads what they cost."""
import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tests.support import BUILD

PROGRAMS = BUILD / "tests/bench/programs"
Command = Sequence[object]


@dataclass(frozen=True)
class Cost:
    """Of a process and the children that it waited for. The peak is that of the largest."""

    wall: float
    cpu: float
    peak_bytes: int
    stderr: str = ""

    def __add__(self, later: "Cost") -> "Cost":
        return Cost(self.wall + later.wall, self.cpu + later.cpu,
                    max(self.peak_bytes, later.peak_bytes))


def measure(*command: object) -> Cost:
    """Runs a command that must succeed, and discards its output."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+", errors="replace") as stderr:
        began = time.monotonic()
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                                   stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        stderr.seek(0)
        said = stderr.read()
    if process.returncode:
        raise RuntimeError(f"{' '.join(words)} exited with {process.returncode}:\n{said[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, said)


@contextlib.contextmanager
def running(*command: object) -> Iterator[subprocess.Popen[Any]]:
    """A command that must last through the block, and is then ended with all its descendants."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+", errors="replace") as stderr, subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=stderr,
            process_group=0) as process:
        try:
            yield process
        finally:
            if process.poll() is not None:
                stderr.seek(0)
                raise RuntimeError(f"{' '.join(words)} ended early:\n{stderr.read()[-2000:]}")
            os.killpg(process.pid, signal.SIGTERM)
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:  # bpftrace can miss the signal
                os.killpg(process.pid, signal.SIGKILL)
