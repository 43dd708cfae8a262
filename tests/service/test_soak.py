"""The daemon at its defaults, for long enough to show a leak or a restless loop."""
import contextlib
import itertools
import os
import re
import statistics
import time
from pathlib import Path

import pytest

from tests.guest.rig import boot
from tests.service.support import daemon, family, status_field
from tests.support import STALLSCOPE, background, needs_root, run, scalar

pytestmark = [needs_root, pytest.mark.slow]
MIB = 1 << 20


def resident(pid):
    """Pages that the daemon and its symbol readers share are counted once."""
    kib = status_field(Path(f"/proc/{pid}/status"), "VmRSS")
    for child in family(pid)[1:]:
        with contextlib.suppress(OSError, ValueError):
            kib += status_field(Path(f"/proc/{child}/status"), "RssAnon")
    return kib * 1024


def cpu_seconds_at_exit(service):
    """With threads and children that have ended."""
    service.process.terminate()
    _, status, usage = os.wait4(service.process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


@pytest.mark.timeout(1500)
def test_memory_and_descriptors_are_flat_under_process_churn(tmp_path, workload):
    code = workload.read_bytes()
    build_id = bytes.fromhex(run("readelf", "-n", workload).stdout.split("Build ID:")[1].split()[0])
    readings = []
    # It samples the whole host, so the symbols of whatever else runs here count too.
    with daemon(tmp_path, config="") as service:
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
        used = cpu_seconds_at_exit(service)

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


def test_daemon_on_an_idle_host_rarely_wakes(tmp_path):
    """In a guest, which is idle whatever this machine does, and has every source."""
    guest = boot(tmp_path, programs=[STALLSCOPE], script="""
        # Emulation would exceed the budgets, and lower rates might hide wake-ups.
        printf '[limits]\\nsampling_budget = 100\\ndaemon_budget = 100' >c.conf
        stallscope daemon --db d.db --config c.conf &
        sleep 75
        cat /proc/$!/task/*/status >before
        sleep 60
        cat /proc/$!/task/*/status >after
        kill $!
        wait $!""")
    before, after = (dict(re.findall(r"(?ms)^Pid:\s+(\d+).*?^voluntary_ctxt_switches:\s+(\d+)",
                                     guest.text(name))) for name in ("before", "after"))
    wakeups = sum(int(count) - int(before.get(thread, 0)) for thread, count in after.items()) / 60
    print(f"\n{wakeups:.2f} wake-ups a second")
    assert 0 < wakeups < 3
