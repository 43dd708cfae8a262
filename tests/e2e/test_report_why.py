"""`report why` on planted causes."""
import pytest

from tests.planted import Planted
from tests.support import report, stallscope

# Of 1,000 fetches, and of 1,000 ops with 400 loads and 200 branches.
CASES = {
    "icache": ("instruction cache", None, dict(ic_misses=300, oc_misses=350), {}),
    "zen3_icache": ("instruction cache", None, dict(ic_known=0, oc_known=0, l2_misses=100), {}),
    "itlb": ("iTLB", None, dict(l1_tlb_misses=90, l2_tlb_misses=60), {}),
    "op_cache": ("op cache", None, dict(oc_misses=600, ic_misses=20), {}),
    "dram": ("DRAM", None, {}, dict(from_dram=100)),
    "remote": ("remote memory", None, {}, dict(from_dram=100, from_remote=100)),
    "dtlb": ("dTLB", None, {}, dict(l1_tlb_misses=200, l2_tlb_misses=5)),
    "mispredicts": ("mispredicts", None, {}, dict(mispredicts=40)),
    "mixed": ("mispredicts", "iTLB", dict(l2_tlb_misses=60), dict(mispredicts=80, from_dram=10)),
    "at_threshold": ("instruction cache", None, dict(ic_misses=100), {}),
    "just_below": ("none", None, dict(ic_misses=99, l2_tlb_misses=19), dict(mispredicts=9)),
    "clean": ("none", None, {}, {}),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with Planted(tmp_path_factory.mktemp("why") / "x.db") as db:
        for number, (name, (_, _, fetch, op)) in enumerate(CASES.items()):
            db.time(name, 100 + number)
            # The same large latencies everywhere: no sum may decide the cause.
            db.fetch(name, 1000, 900, **fetch)
            db.op(name, 1000, 50, loads=400, branches=200, **op)
        db.time("rare", 5)
        db.fetch("rare", 29, 900, ic_misses=29)
        db.time("few_misses", 4)
        db.op("few_misses", 40, 300, loads=40, from_dram=4)
        db.time("unseen", 3)
        db.topdown()
    return db.path


def test_causes(db):
    rows = report(db, "why")
    assert [(row["function"], row["cause"], row["runner_up"]) for row in rows] == [
        *((name, *CASES[name][:2]) for name in reversed(CASES)),
        *((name, "too few samples", None) for name in ("rare", "few_misses", "unseen"))]
    assert all(row["evidence"] and row["next_step"] for row in rows)
    assert report(db, "why", "--limit", 3) == rows[:3]


def test_evidence(db):
    (mixed,) = report(db, "why", "--function", "mixed")
    assert (mixed["score"], mixed["runner_up_score"], mixed["missing"]) == (8, 3, None)
    assert mixed["evidence"] == ("40.0% of 200 branches were mispredicted (threshold 5%); "
                                 "6.0% of 1000 fetches walked the page table (threshold 2%)")
    assert "huge pages" in report(db, "why", "--function", "itlb")[0]["next_step"]


def test_a_function_has_the_same_verdict_alone(db):
    assert report(db, "why", "--function", "unseen")[0]["cause"] == "too few samples"


def test_it_opens_with_the_top_down_split(db):
    assert stallscope("report", "why", "--db", db).stdout.startswith(
        "Top-down, host-wide: 30.0% frontend bound, 10.0% bad speculation, 35.0% backend bound")


def test_with_time_alone_it_names_what_is_missing(tmp_path):
    with Planted(tmp_path / "x.db") as db:
        db.time("f", 1000)
        db.insert("missing_sources", run_id=1, source="ibs-op", reason="this is a VM")
    (row,) = report(db.path, "why")
    assert (row["cause"], row["missing"]) == ("no stall data", "ibs-fetch,ibs-op")
    said = stallscope("report", "why", "--db", db.path).stderr
    assert "No ibs-op data: this is a VM" in said and "No ibs-fetch data" in said
    assert "No top-down" in said


def test_without_time_it_ranks_by_what_there_is(tmp_path):
    with Planted(tmp_path / "x.db") as db:
        db.fetch("f", 100, 9)
        db.fetch("g", 300, 9, ic_misses=200)
    assert [(row["function"], row["share_pct"], row["share_of"], row["cause"], row["missing"])
            for row in report(db.path, "why")] == [
        ("g", 75, "fetches", "instruction cache", "ibs-op"), ("f", 25, "fetches", "none", "ibs-op")]
    assert "not of time" in stallscope("report", "why", "--db", db.path).stderr


def test_branch_stacks_stand_in_for_ibs(tmp_path):
    with Planted(tmp_path / "x.db") as db:
        for name in "fg":
            db.time(name, 10)
            db.edge(name, "h", 100, mispredicts=20)
        db.sql.commit()
        assert [row["cause"] for row in report(db.path, "why")] == ["mispredicts"] * 2
        db.op("g", 500, branches=200, mispredicts=1)
    assert [row["cause"] for row in report(db.path, "why")] == ["too few samples", "none"]


def test_data_filtered_by_latency_gives_no_verdict(tmp_path):
    with Planted(tmp_path / "x.db") as db:
        db.time("f", 10, filter="thread=translator")
        db.op("f", 500, 300, loads=500, from_dram=500, filter="l3missonly", scalable=0)
        db.fetch("f", 500, 300, ic_misses=500, filter="min-latency=256")
    assert [row["cause"] for row in report(db.path, "why")] == ["no stall data"]
