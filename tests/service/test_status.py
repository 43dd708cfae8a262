"""What `status` says, who may ask, and what it does with other people's text."""
import csv
import io
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.service.support import daemon, metrics
from tests.support import (AS_NOBODY, background, needs_root, query, report, run, scalar,
                           stallscope, wait_for)

pytestmark = needs_root
OWNER = 64001
AS_MEMBER = ("setpriv", "--reuid=64002", "--regid=64002", f"--groups={OWNER}")
CAPABILITIES = "+bpf,+perfmon,+sys_admin,+sys_ptrace,+checkpoint_restore,+dac_read_search,+syslog"
AS_OWNER = ("setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups",
            f"--inh-caps={CAPABILITIES}", f"--ambient-caps={CAPABILITIES}")


def test_status_of_a_recording_counts_losses_and_unnamed_samples(tmp_path, workload):
    db, stripped = tmp_path / "r.db", tmp_path / "bare"
    run("strip", "--remove-section=.note.gnu.build-id", "-o", stripped, workload)
    stallscope("record", "--db", db, "--source", "time", "--mode", "user", "--",
               "prlimit", "--cpu=1", stripped, status=None)
    figures = metrics(db)
    stored = scalar(db, "SELECT sum(samples) FROM hot_functions")
    unnamed = scalar(db, "SELECT sum(samples) FROM hot_functions WHERE function = '[unknown]'")
    taken, kept, filtered, lost = (figures[f"samples_{kind}"][0].value
                                   for kind in ("taken", "stored", "filtered", "lost"))
    assert kept == stored > 500 and taken == kept + filtered + lost
    assert sum(row.value for row in figures["unnamed_ratio"]) == pytest.approx(unnamed / stored)
    worst = figures["image_unnamed_ratio"][0]
    assert worst.labels["image"] == "bare" and worst.value > 0.9
    assert figures["database_bytes"][0].value == db.stat().st_size

    text = stallscope("status", "--db", db).stdout
    assert text.split()[:4] == ["health", "ok", "daemon", "none"] and "bare" in text
    rows = json.loads(stallscope("status", "--db", db, "--format", "json").stdout)
    assert [row["value"] for row in rows if row["metric"] == "stallscope_samples_stored"] == [kept]


def test_status_needs_a_database_or_a_daemon(tmp_path):
    assert "No such file" in stallscope("status", "--db", tmp_path / "none.db", status=1).stderr
    assert "prometheus" in stallscope("status", "--format", "xml", status=2).stderr


@pytest.mark.slow
def test_status_is_stale_when_the_daemon_hangs(tmp_path):
    with daemon(tmp_path) as service:
        service.wait_windows()
        service.process.send_signal(signal.SIGSTOP)
        assert "has not answered" in stallscope("status", "--db", service.db, status=1).stdout


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_only_the_group_reads_and_only_the_owner_pauses(public, busy, ending):
    state = public / "state"
    state.mkdir(0o750)
    os.chown(state, OWNER, OWNER)
    db = state / "profile.db"

    def ask(user, *arguments, status=0):
        return run(*user, public / "stallscope", *arguments, "--db", db, status=status)

    def check_access(status):
        assert "major" in ask(AS_MEMBER, "report", "--pid", busy.pid).stdout
        assert "Samples" in ask(AS_MEMBER, "status", status=status).stdout
        assert int(run(*AS_MEMBER, "sqlite3", db, "SELECT count(*) FROM hot_functions").stdout)
        for command in ("report", "status", "pause"):
            assert "stallscope group" in ask(AS_NOBODY, command, status=1).stderr

    with daemon(public, "-F", 499, db=db, prefix=AS_OWNER, umask=0o027) as service:
        wait_for(lambda: query(
            db, "SELECT 1 FROM event_samples WHERE function = 'major' AND pid = ?", busy.pid))
        check_access(status=0)
        for command in ("pause", "resume"):
            assert "only root" in ask(AS_MEMBER, command, status=1).stderr
        assert service.metric("paused") == 0
        service.process.send_signal(ending)
        service.process.wait(30)
    check_access(status=1)


@pytest.fixture
def odd_cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup2" and os.access(mount[1], os.W_OK)]
    if not roots:
        pytest.skip("no writable cgroup2 hierarchy")
    path = Path(roots[0]) / os.fsdecode(b"=%d\x1b[2J\"'\\<b>\xff,;--.service" % os.getpid())
    path.mkdir()
    yield path
    path.rmdir()


def test_odd_names_stay_text_in_every_output(tmp_path, workload, odd_cgroup):
    program = tmp_path / os.fsdecode(b"=1\"\\\n\x1b]0;x\x07\xff'} 1")
    shutil.copy(workload, program)
    run("strip", "--remove-section=.note.gnu.build-id", program)
    with daemon(tmp_path, "-F", 499) as service, \
            background(program, os.fsdecode(b"=a\x1b[31m\n\"'\xfe")) as process:
        (odd_cgroup / "cgroup.procs").write_text(str(process.pid))
        wait_for(lambda: query(service.db, "SELECT 1 FROM owners WHERE cgroup LIKE '%<b>%'"))
        service.wait_windows(4)
        service.stop()

    image = "=1\"\\\\x0a\\x1b]0;x\\x07\\xff'} 1"
    assert image in [row.labels["image"] for row in metrics(service.db)["image_unnamed_ratio"]]
    assert image in [row["image"] for row in report(service.db, "--pid", process.pid)]
    commands = [("status",), ("report", "deploys"), ("sql", "SELECT * FROM owners"),
                *(("report", "--by", by) for by in ("image", "thread", "service", "cgroup"))]
    for command in commands:
        for form in ("table", "csv", "json"):
            result = stallscope(*command, "--db", service.db, "--format", form, status=None)
            output = result.stdout + result.stderr
            assert "\\x1b" in output, command
            assert output.replace("\n", "").isprintable() and "\ufffd" not in output, command
            if form == "json":
                assert json.loads(result.stdout)
            if form == "csv":
                rows = list(csv.reader(io.StringIO(result.stdout)))
                assert len({len(row) for row in rows}) == 1
                assert not [cell for row in rows for cell in row if cell.startswith("=")]
    assert "\x1b" not in service.log.read_text()
