"""A busy host, sampled by stallscope and by perf at once."""
import math
import signal
from pathlib import Path

import pytest

from tests.naming import names, recording
from tests.support import ROOT, background, needs_root, run, wait_for

pytestmark = [needs_root, pytest.mark.slow]
PYTHON = "import json\nwhile True: json.loads(json.dumps({str(n): [n] * 9 for n in range(999)}))"
NODE = """
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
for (;;) JSON.parse(JSON.stringify(Array.from({length: 999}, (_, n) => ({n: fib(n % 15)}))));
"""


def test_names_as_much_as_perf(tmp_path):
    db, data = tmp_path / "host.db", tmp_path / "perf.data"
    targets = [tmp_path / path.relative_to(ROOT).with_suffix(".o")
               for path in ROOT.glob("lib/*/*.c")]
    with background("perf", "record", "-q", "-a", "-N", "-e", "cpu-clock", "-F", 991, "-o",
                    data) as perf:
        wait_for(lambda: data.exists() and data.stat().st_size)
        with recording(db) as recorder, background("/usr/bin/python3", "-c", PYTHON), \
                background("node", "--perf-basic-prof", "-e", NODE, cwd=tmp_path) as node:
            run("make", "-s", "-j2", "-C", ROOT, f"BUILD={tmp_path}", "SKELETONS=", *targets)
            perf.send_signal(signal.SIGINT)
            recorder.send_signal(signal.SIGINT)
            recorder.wait()
        perf.wait()
    lines = [line
             for line in run("perf", "script", "-i", data, "-F", "pid,ip,sym").stdout.splitlines()
             if line.split()[0] != "0"]
    Path(f"/tmp/perf-{node.pid}.map").unlink()

    found = names(db, "1")
    with_image = 1 - found["[unknown]:?no_mapping"] / found.total()
    ours = sum(count for name, count in found.items() if ":?" not in name) / found.total()
    theirs = sum("[unknown]" not in line for line in lines) / len(lines)
    print(f"{found.total()} samples, {with_image:.3%} with an image, {ours:.2%} named; "
          f"perf: {len(lines)} samples, {theirs:.2%} named")
    print([(name, count) for name, count in found.most_common() if ":?" in name])
    # The two take different samples, so their shares differ by chance too.
    assert with_image >= 0.995
    assert ours >= theirs - 3 * math.sqrt(2 * theirs * (1 - theirs) / len(lines))
