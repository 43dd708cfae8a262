"""What import does with recordings that are cut, damaged, repeated or something else."""
import ctypes
import gzip
import os
import random
import subprocess

import pytest

from tests import perf_writer as pw
from tests.fuzz.perf_data_seeds import seeds
from tests.imported import import_bytes, tallies
from tests.perf_writer import ROUND, SECOND, Event, Recording, halves, record, words
from tests.support import STALLSCOPE, run, scalar, stallscope

CLOCK = Event()
SAMPLES = [CLOCK.sample(i * SECOND, 0x400000) for i in range(1, 101)]
SIZE = len(SAMPLES[0])
GOOD = Recording([CLOCK], SAMPLES)
# Several windows have been written by the time that anything after these is read.
PREFIX = [*SAMPLES, ROUND, ROUND]
PREFIX_END = GOOD.data_offset() + len(b"".join(PREFIX))


def patched(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement):]


def ending_in(*records):
    return Recording([CLOCK], [*PREFIX, *records]).file()


@pytest.mark.parametrize("data, stored", [
    (GOOD.file(killed=True), 100),
    (GOOD.file(killed=True)[:-1], 99),
    (GOOD.file(killed=True)[:3 - SIZE], 99),
    (GOOD.file(killed=True) + bytes(4096), 100),
    (GOOD.file()[:GOOD.data_offset() + 40 * SIZE], 40),
    (GOOD.file()[:GOOD.data_offset() + 40 * SIZE + 20], 40),
    (GOOD.file()[:GOOD.data_offset() + 100 * SIZE + 20], 100),
    (GOOD.file()[:-20], 100),
    (GOOD.pipe()[:-9], 99),
    (Recording([CLOCK], pw.compressed(SAMPLES, piece=10 * SIZE + 1)[:3]).pipe(), 30),
], ids=range(10))
def test_a_truncated_recording_imports_its_whole_records(tmp_path, data, stored):
    db, said = import_bytes(tmp_path, data)
    assert "warning" in said and "truncated" in said
    assert tallies(db, "stored") == {"": stored}


def test_perfs_messages_after_a_pipe_recording_are_skipped(tmp_path):
    db, said = import_bytes(tmp_path, GOOD.pipe() + b"[ perf record: Woken up 1 times ]\n")
    assert f"text at offset {len(GOOD.pipe())}" in said and tallies(db, "stored") == {"": 100}


def test_unknown_records_and_trace_data_are_stepped_over(tmp_path):
    trace = record(71, words(300_000) + bytes(32)) + b"\xff" * 300_000
    db, said = import_bytes(tmp_path, ending_in(record(50, bytes(8)), record(120), trace,
                                                CLOCK.sample(200 * SECOND, 1)))
    assert tallies(db, "stored") == {"": 101} and "hardware trace" in said


REFUSED = {
    "empty": (b"", "offset 0: it is empty"),
    "text": (b"hello, world\n" * 50, "offset 0: expected 'PERFILE2'"),
    "gzip": (gzip.compress(GOOD.file()), "zcat"),
    "big-endian": (b"2ELIFREP" + GOOD.file()[8:], "big-endian"),
    "cut header": (GOOD.file()[:50], "offset 50"),
    "cut events": (GOOD.file()[:150], "offset 24"),
    "header size": (patched(GOOD.file(), 8, words(17)), "offset 8"),
    "attr size": (patched(GOOD.file(), 16, words(0)), "offset 16"),
    "data offset": (patched(GOOD.file(), 40, words(2**63)), "offset 40"),
    "size 0": (ending_in(halves(9, 0), SAMPLES[0]), f"offset {PREFIX_END}"),
    "garbage": (ending_in(b"\xff" * 64), f"offset {PREFIX_END}"),
    "overlong": (ending_in(SAMPLES[0][:-8]), f"offset {PREFIX_END}"),
    "short sample": (ending_in(record(9, bytes(16))), f"offset {PREFIX_END}"),
    "endless path": (ending_in(record(1, b"\xff" * 80)), f"offset {PREFIX_END}"),
    "bad zstd": (ending_in(record(81, b"not zstd")), f"offset {PREFIX_END}"),
    "garbage in pipe": (GOOD.pipe() + bytes(64) + SAMPLES[0], f"offset {len(GOOD.pipe())}"),
    "no event": (b"PERFILE2" + words(16) + SAMPLES[0], "offset 16"),
    "bad feature": (Recording([CLOCK], SAMPLES, extra_features={3: halves(999)}).file(),
                    "host name is too short"),
    "no samples": (Recording([CLOCK], [ROUND]).file(), "no samples"),
    "perf stat": (Recording([CLOCK], [ROUND], extra_features={19: b""}).file(), "perf stat"),
    "threads": (Recording([CLOCK], SAMPLES, extra_features={24: words(1)}).file(), "--threads"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_cause_and_changes_nothing(tmp_path, case):
    data, cause = REFUSED[case]
    db, said = import_bytes(tmp_path, data, status=1)
    assert cause in said and "perf.data" in said
    assert os.listdir(tmp_path) == ["perf.data"]

    import_bytes(tmp_path, Recording([CLOCK], SAMPLES[:1]).file())
    before = db.read_bytes()
    import_bytes(tmp_path, data, status=1)
    assert db.read_bytes() == before
    assert sorted(os.listdir(tmp_path)) == ["imported.db", "perf.data"]


@pytest.mark.parametrize("mode", ["file", "pipe"])
def test_the_same_recording_is_refused_however_it_arrives(tmp_path, mode):
    data = getattr(GOOD, mode)()
    db, _ = import_bytes(tmp_path, data)
    assert "already imported" in import_bytes(tmp_path, data, status=1)[1]
    piped = subprocess.run([STALLSCOPE, "import", "--db", db, "-"], input=data, capture_output=True)
    assert piped.returncode == 1 and b"already imported" in piped.stderr
    assert tallies(db, "stored") == {"": 100}

    import_bytes(tmp_path, getattr(Recording([CLOCK], SAMPLES[:-1]), mode)())
    assert tallies(db, "stored") == {"": 199} and scalar(db, "SELECT count(*) FROM runs") == 2


class Hash128(ctypes.Structure):
    _fields_ = [("low", ctypes.c_uint64), ("high", ctypes.c_uint64)]


@pytest.mark.parametrize("mode", ["file", "pipe"])
def test_a_run_is_known_by_the_hash_of_every_byte(tmp_path, mode):
    """Databases of earlier releases hold these ids. The recording fills several buffers."""
    data = getattr(Recording([CLOCK], [CLOCK.sample(i, 0x400000) for i in range(1, 30000)]), mode)()
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
    xxh3.restype = Hash128
    digest = xxh3(data, ctypes.c_size_t(len(data)))
    piped = tmp_path / "piped.db"
    subprocess.run([STALLSCOPE, "import", "--db", piped, "-"], input=data, check=True)
    for db in import_bytes(tmp_path, data)[0], piped:
        assert scalar(db, "SELECT uid FROM runs") == f"{digest.high:016x}{digest.low:016x}"


@pytest.mark.parametrize("flags, cause", [
    (["--cpu", 0], "--sample-cpu"), (["--min-latency", 9], "only to IBS"), (["--mmio"], "ibs-op")])
def test_a_filter_that_cannot_apply_is_an_error(tmp_path, flags, cause):
    event = Event(fields=pw.IP | pw.TID)
    db, said = import_bytes(tmp_path, Recording([event], [event.sample(0, 1)]).file(), *flags,
                            status=2)
    assert cause in said and not db.exists()


def test_missing_paths(tmp_path):
    assert "nothing.data" in stallscope("import", "nothing.data", cwd=tmp_path, status=1).stderr
    assert "folder" in stallscope("import", tmp_path, cwd=tmp_path, status=1).stderr
    assert "nowhere" in import_bytes(tmp_path, GOOD.file(), "--symbols", "nowhere", status=1)[1]
    stallscope("import", status=2)


def test_random_damage_ends_in_an_import_or_an_error(tmp_path):
    chance, statuses = random.Random(4), set()
    for number, seed in enumerate(list(seeds()) * 8):
        data = bytearray(seed)
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
        (tmp_path / "perf.data").write_bytes(data)
        db = tmp_path / f"{number}.db"
        result = run(STALLSCOPE, "import", "--db", db, tmp_path / "perf.data", status=None)
        assert db.exists() == (result.returncode == 0), result.stderr
        statuses.add(result.returncode)
    assert statuses == {0, 1}
