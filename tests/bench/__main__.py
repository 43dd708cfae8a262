"""Runs the rows in tests/bench/rows/ and prints their results as a Markdown table.

A row is a module with `run(bench: Bench) -> Iterator[Result]`; it is found by being there.
"""
import importlib
import os
import platform
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

from tests.bench.context import Bench, progress
from tests.bench.load import CPUS
from tests.bench.results import HEADING
from tests.bench.settings import parse_settings
from tests.support import BUILD

ROWS = sorted(path.stem for path in (Path(__file__).parent / "rows").glob("*.py"))


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{model[1] if model else platform.machine()}, {CPUS} CPUs, Linux {platform.release()};"
            f" load average {os.getloadavg()[0]:.1f} at the start.")


def run_row(bench: Bench, name: str) -> bool:
    """A row that fails does not cost the others their results."""
    progress(name)
    began = time.monotonic()
    try:
        for result in importlib.import_module(f"tests.bench.rows.{name}").run(bench):
            print(result.markdown(), flush=True)
    except Exception:
        traceback.print_exc()
        print(f"| {name} | | | | | **failed to run** |", flush=True)
        return False
    progress(f"{name} took {time.monotonic() - began:.0f} s")
    return True


def main() -> int:
    settings = parse_settings()
    names = settings.only.split(",") if settings.only else ROWS
    if unknown := set(names) - set(ROWS):
        progress(f"no row {', '.join(sorted(unknown))}; there are {', '.join(ROWS)}")
        return 2
    print(f"{describe_machine()}\n\n{HEADING}", flush=True)
    # Not in /tmp, which may be memory.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as folder:
        bench = Bench(settings, Path(folder))
        succeeded = [run_row(bench, name) for name in names]
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(main())
