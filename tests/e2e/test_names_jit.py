"""Generated code, and perf maps that are not what they should be."""
import os
from pathlib import Path

import pytest

from tests.naming import (LOCATE, PIPES, SOURCES, ask, assert_mostly, locate, names,
                          names_of, record, recording, tell, waiting)
from tests.support import background, compile_c, needs_root, query

pytestmark = needs_root
SCRIPT = """
function mixHashes(n) { let h = 1; for (let i = 0; i < n; i++) h = (h * 31 + i) | 0; return h; }
console.log(process.pid);
while (process.cpuUsage().user < 700e3) mixHashes(3e6);
"""


@pytest.fixture(scope="module")
def jit(tmp_path_factory):
    return compile_c(SOURCES / "jit.c", tmp_path_factory.mktemp("jit") / "jit")


@pytest.fixture
def db(tmp_path):
    return tmp_path / "names.db"


@pytest.fixture
def compiler(jit):
    """A process with generated code: its pid, a mapping event, the code's address, and its map."""
    with background(jit, 0, **PIPES) as process:
        address = int(process.stdout.readline(), 16)
        path = Path(f"/tmp/perf-{process.pid}.map")
        path.unlink(missing_ok=True)
        yield process.pid, f"mmap {process.pid} {address} 4096 0 //anon", address, path
        path.unlink(missing_ok=True)


def test_node(db, tmp_path):
    pid = int(record(db, "node", "--perf-basic-prof", "-e", SCRIPT, cwd=tmp_path))
    Path(f"/tmp/perf-{pid}.map").unlink()
    found = names(db, "s.image = '[jit]'")
    assert sum(n
               for name, n in found.items() if "mixHashes" in name) > max(100, 0.9 * found.total())
    assert not query(db, "SELECT 1 FROM event_sums JOIN functions f ON f.id = function_id"
                         " JOIN symbols s ON s.id = symbol_id"
                         " WHERE image = '[jit]' AND level = 1 AND detail >= 0")


def test_map_inside_pid_and_mount_namespaces(db, jit):
    script = f"cd {jit.parent} && mount -t tmpfs none /tmp && exec ./jit 200 inner_loop"
    with recording(db) as recorder, \
            waiting("unshare", "-mpf", "--kill-child", "sh", "-c", script) as outer:
        pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        ask(outer)
        recorder.terminate()
        recorder.wait()
    assert_mostly(names_of(db, pid), "[jit]:inner_loop")


def test_map_that_grows_and_is_rewritten(db, compiler):
    pid, mapping, address, path = compiler
    expected = {}
    with background(LOCATE, db, "live", **PIPES) as locator:
        def sample(offset, name):
            ask(locator, f"sample {pid} {address + offset}\nflush\necho")
            expected[f"[jit]:{name}"] = expected.get(f"[jit]:{name}", 0) + 1

        tell(locator, mapping)
        with path.open("w", buffering=1) as lines:
            lines.write(f"{address:x} 1000 everything\n")
            for n in range(40):
                lines.write(f"{address + 16 * n:x} 10 piece {n}\r\n")
                sample(16 * n, f"piece {n}")
                sample(16 * (n // 2), f"piece {n // 2}")
                sample(16 * n + 16, "everything")
            lines.write(f"{address:x} 10 half")
            lines.flush()
            sample(0, "piece 0")
            lines.write(" and half\n")
            sample(0, "half and half")
        path.write_text(f"{address:x} 10 anew\n" * 200)
        sample(0, "anew")
        sample(16, "?not_in_jit_map")
        locator.stdin.close()
        assert locator.wait() == 0
    assert names(db) == expected


@pytest.mark.parametrize("trick", ["none", "fifo", "symlink", "other_user", "huge", "absent"])
def test_hostile_map(db, tmp_path, compiler, trick):
    pid, mapping, address, path = compiler
    real = tmp_path / "secret" if trick in ("fifo", "symlink", "absent") else path
    real.write_text(f"{address:x} 1000 from_the_map\n")
    if trick == "fifo":
        os.mkfifo(path)
    elif trick == "symlink":
        path.symlink_to(real)
    elif trick == "other_user":
        os.chown(path, 65534, 65534)
    elif trick == "huge":
        os.truncate(path, 10 << 30)
    locate(db, mapping, f"sample {pid} {address}", mode="live")
    name = {"none": "from_the_map", "absent": "?no_jit_map"}.get(trick, "?jit_map_refused")
    assert names(db) == {f"[jit]:{name}": 1}


def test_a_recording_does_not_use_this_machines_map(db, compiler):
    pid, mapping, address, path = compiler
    path.write_text(f"{address:x} 1000 from_the_map\n")
    assert names(locate(db, mapping, f"sample {pid} {address}")) == {"[jit]:?no_jit_map": 1}
