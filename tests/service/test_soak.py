"""The daemon at its defaults, for long enough to show a leak or a restless loop."""
import contextlib
import itertools
import os
import statistics
import time
from pathlib import Path

import pytest

from tests.service.support import cpu_seconds, daemon, family, status_field
from tests.support import background, needs_root, run, scalar

pytestmark = [needs_root, pytest.mark.slow]
MIB = 1 << 20


def resident(pid):
    """Pages that the daemon and its symbol readers share are counted once."""
    kib = status_field(Path(f"/proc/{pid}/status"), "VmRSS")
    for child in family(pid)[1:]:
        with contextlib.suppress(OSError, ValueError):
            kib += status_field(Path(f"/proc/{child}/status"), "RssAnon")
    return kib * 1024


def usage_at_exit(service):
    """The kernel's totals, with threads and children that have ended."""
    service.process.terminate()
    _, status, usage = os.wait4(service.process.pid, 0)
    assert status == 0
    return usage.ru_nvcsw, usage.ru_utime + usage.ru_stime


def sleeps(pid):
    return sum(status_field(task / "status", "voluntary_ctxt_switches")
               for member in family(pid) for task in Path(f"/proc/{member}/task").iterdir())


@pytest.mark.timeout(1500)
def test_memory_and_descriptors_are_flat_under_process_churn(tmp_path, workload):
    code = workload.read_bytes()
    build_id = bytes.fromhex(run("readelf", "-n", workload).stdout.split("Build ID:")[1].split()[0])
    readings = []
    # The symbols of whatever else the machine runs, a compiler say, are not what is measured here.
    with daemon(tmp_path, config="[filter]\nthread = job") as service:
        end = time.monotonic() + 20 * 60
        for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            # A new pid each time, and a new build every tenth time.
            program = tmp_path / f"job-{number // 10}"
            program.write_bytes(code.replace(build_id, (number // 10).to_bytes(20, "little")))
            program.chmod(0o755)
            with background(program, "job"):
                time.sleep(0.05)
            program.unlink()
            time.sleep(0.2)
            readings.append((resident(service.process.pid), len(service.descriptors())))
        assert service.metric("stale") == 0
        _, used = usage_at_exit(service)

    size = len(readings) // 4
    quarters = [readings[start:start + size] for start in range(0, 4 * size, size)]
    memory = [statistics.median(reading[0] for reading in part) / MIB for part in quarters]
    descriptors = [statistics.median(reading[1] for reading in part) for part in quarters]
    peak = max(reading[0] for reading in readings) / MIB
    print(f"\n{len(readings)} processes; by quarter, MiB {[round(m, 1) for m in memory]} and "
          f"descriptors {descriptors}; peak {peak:.1f} MiB; {used / 12:.3f}% of a core")
    assert scalar(service.db, "SELECT count(*) FROM builds WHERE image LIKE 'job-%'") > 100
    assert peak < 50
    assert memory[3] < memory[1] + 3
    assert descriptors[3] <= descriptors[1] + 2


def test_idle_daemon_rarely_wakes(tmp_path):
    with daemon(tmp_path, config="") as service:
        pid, seconds = service.process.pid, 120
        time.sleep(15)
        before = sleeps(pid), sum(map(cpu_seconds, family(pid)))
        time.sleep(seconds)
        wakeups, used = (now - then for now, then in zip(usage_at_exit(service), before))
    print(f"\n{wakeups / seconds:.2f} wake-ups a second, {100 * used / seconds:.3f}% of a core")
    assert wakeups / seconds < 3
