"""What the large host keeps, and what it writes, in a day."""
import contextlib
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from tests.bench.context import DAY_SAMPLES, HOUR_SAMPLES, SIMULATE_HOST, Bench, host_size
from tests.bench.processes import measure
from tests.bench.results import Result, Target, scaling
from tests.service.support import status_field
from tests.support import scalar

WINDOWS_A_MINUTE = 8
WINDOW_SAMPLES = int(192 * (49 + 97 + 97 + 19) * 7.5)
MINUTES = 24
# By tier. The day in progress is written each hour.
WINDOWS_A_DAY = (24 * 60 * WINDOWS_A_MINUTE, 24 * 60, 24, 24)
WINDOW_TABLES = ("event_sums", "fetch_sums", "op_sums", "edge_sums", "range_sums", "stacks")
MB, GB = 1e6, 1e9


@dataclass
class Written:
    """For one window: what the simulation passed to write(), WAL and checkpoints too."""
    size: int
    checkpointed: bool


def written_by_each(db: Path, settings: Sequence[str], windows: Sequence[str]) -> list[Written]:
    phases = [word for window in windows for word in (f"1x{window}", "wait")]
    readings = [(0, 0)]
    with subprocess.Popen([str(SIMULATE_HOST), str(db), *settings, *phases], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        for _ in windows:
            if '"blocked": ""' not in (line := process.stdout.readline()):
                raise RuntimeError(f"a window was not written: {line}")
            readings.append((status_field(Path(f"/proc/{process.pid}/io"), "wchar"),
                             db.stat().st_mtime_ns))
            print(file=process.stdin, flush=True)
        process.communicate()
    return [Written(after[0] - before[0], after[1] != before[1])
            for before, after in zip(readings, readings[1:])]


def mean_between_checkpoints(windows: Sequence[Written]) -> float:
    """Any other stretch would leave out pages that still wait in the WAL."""
    first, *_, last = (number for number, window in enumerate(windows) if window.checkpointed)
    return mean(window.size for window in windows[first + 1:last + 1])


def written_a_day(bench: Bench, full: Path, divisor: int) -> dict[str, float]:
    """Carries a copy of the full database on to midnight, so that expiry is at work."""
    db = bench.folder / "carried-on.db"
    shutil.copy(full, db)
    start = scalar(db, "SELECT max(end_ms) FROM windows") // 1000
    hours = 24 - start // 3600 % 24
    if start % 3600 or hours < 5:
        raise RuntimeError(f"{full} must end on the hour, by 19:00 UTC")
    fine, hour = WINDOWS_A_MINUTE * MINUTES, HOUR_SAMPLES // divisor
    written = written_by_each(
        db, [f"start={start}", *host_size(divisor)],
        [f"7.5s:{WINDOW_SAMPLES // divisor}"] * fine + [f"{60 - MINUTES}m:{hour}"]
        + [f"1h:{hour}"] * (hours - 1))
    db.unlink()
    # The first window starts the run, and the first two hours expire all the finer windows.
    an_hour = mean(window.size for window in written[fine + 2:-1])
    return {"windows and minutes": mean_between_checkpoints(written[1:fine]) * WINDOWS_A_DAY[0],
            "hours": 24 * an_hour, "the day": max(0, written[-1].size - an_hour)}


def rows_a_day(bench: Bench) -> float:
    """The pages that a day's windows fill, from those that removing some of each tier frees."""
    db = bench.folder / "emptied.db"
    shutil.copy(bench.full_db, db)
    total = 0.0
    for tier, count in enumerate(WINDOWS_A_DAY):
        before = used_bytes(db)
        with contextlib.closing(sqlite3.connect(db)) as connection, connection:
            windows = connection.execute(
                "SELECT id FROM windows WHERE tier = ? ORDER BY id DESC LIMIT 8 OFFSET 2",
                (tier,)).fetchall()
            for table in WINDOW_TABLES:
                connection.executemany(f"DELETE FROM {table} WHERE window_id = ?", windows)
        total += count * (before - used_bytes(db)) / len(windows)
    db.unlink()
    return total


def used_bytes(db: Path) -> int:
    with contextlib.closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True)) as connection:
        pages, free, size = (connection.execute(f"PRAGMA {name}").fetchone()[0]
                             for name in ("page_count", "freelist_count", "page_size"))
    return int((pages - free) * size)


def kept_a_day(bench: Bench, divisor: int) -> float:
    """The difference that two more days make, once the finer tiers have stopped growing."""
    sizes = []
    for days in 3, 5:
        db = bench.folder / f"days-{days}-{divisor}.db"
        measure(SIMULATE_HOST, db, *host_size(divisor), f"{days}x24h:{DAY_SAMPLES // divisor}")
        sizes.append(used_bytes(db))
        db.unlink()
    return (sizes[1] - sizes[0]) / 2


def run(bench: Bench) -> Iterator[Result]:
    kept = kept_a_day(bench, 1) / MB
    yield Result("Storage: a day of kept history", "MB", [kept], Target(25))
    yield Result("Storage: the full database", "MB", [bench.full_db.stat().st_size / MB])
    written = written_a_day(bench, bench.full_db, 1)
    total = sum(written.values()) / GB
    yield Result("Storage: written a day", "GB", [total], Target(5),
                 "its rows alone, once to the WAL and once to the file",
                 [2 * rows_a_day(bench) / GB])
    for tier, size in written.items():
        yield Result(f"Storage: of that, for {tier}", "GB", [size / GB])
    yield scaling("a day of kept history", "MB", [kept], [kept_a_day(bench, 10) / MB])
    yield scaling("written a day", "GB", [total],
                  [sum(written_a_day(bench, bench.tenth_db, 10).values()) / GB])
