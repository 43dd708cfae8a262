"""events, doctor and --count, on whatever this machine is."""
import json
import subprocess
from pathlib import Path

import pytest

from tests.support import (STALLSCOPE, WORKLOADS, background, compile_c, needs_root, query, run,
                           stallscope, wait_for)

FAULTS = 4 * 5000


@pytest.fixture(scope="module")
def faulter(tmp_path_factory):
    output = tmp_path_factory.mktemp("events") / "faulter"
    return compile_c(WORKLOADS / "thread_faults.c", output, "-pthread")


def counts(db):
    return {(row["event"], row["scope"]): row["n"] for row in query(db, """
        SELECT event, scope, sum(count) AS n FROM counter_sums
        JOIN streams ON streams.id = stream_id GROUP BY 1, 2""")}


def doctor(*prefix, status):
    rows = json.loads(run(*prefix, STALLSCOPE, "doctor", "--format", "json", status=status).stdout)
    return {row["check"]: row for row in rows}


def test_events_filters_and_suggests():
    rows = json.loads(stallscope("events", "M*OR-faults", "--format", "json", "--db", "x").stdout)
    assert [row["event"] for row in rows] == ["minor-faults", "major-faults"]
    assert "page-faults" in stallscope("events", "page-falts", status=1).stderr


@needs_root
def test_doctor_tries_the_sources():
    rows = doctor(status=0)
    assert rows["time"]["status"] == "ok"
    has_ibs = Path("/sys/bus/event_source/devices/ibs_op").exists()
    assert rows["ibs-op"]["status"] == ("ok" if has_ibs else "missing")


@needs_root
def test_doctor_without_capabilities():
    rows = doctor("setpriv", "--bounding-set=-all", "--inh-caps=-all", status=1)
    assert rows["time"]["status"] == rows["privileges"]["status"] == "problem"
    assert "sudo" in rows["time"]["detail"]


@needs_root
def test_counts_a_command(faulter, tmp_path):
    db = tmp_path / "a.db"
    stallscope("record", "--db", db, "--count", "faults:u", "--", faulter, input="x")
    assert FAULTS <= counts(db)["page-faults:u", "target"] <= FAULTS + 300


@needs_root
def test_counts_every_thread_of_a_running_process(faulter, tmp_path):
    db = tmp_path / "a.db"
    with background(faulter, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with background(STALLSCOPE, "record", "--db", db, "--count", "faults",
                        "-p", target.pid) as recorder:
            # A first window proves that the counters are on.
            wait_for(lambda: db.exists() and run(
                "sqlite3", "-readonly", db, "SELECT 1 FROM windows", status=None).stdout)
            target.communicate(b"x")
            assert recorder.wait() == 0
    assert FAULTS <= counts(db)["page-faults", "target"] <= FAULTS + 300
