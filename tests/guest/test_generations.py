"""The same register values mean different things on Zen 2, 3 and 5."""

from dataclasses import replace

import pytest

from tests.guest.checks import assert_columns, planted_rows
from tests.guest.rig import STALLSCOPE, ZEN2, ZEN3, ZEN5, Run, boot, plan
from tests.guest.stalls import FROM_DRAM, LOAD, ROUNDS, ibs_runs
from tests.support import query, report

QUIRKS = Run("beta", rounds=ROUNDS, ops=[
    FROM_DRAM,
    replace(FROM_DRAM, no_miss_buffer=True),  # erratum 1293 spoils its source
    replace(FROM_DRAM, source=4),  # a remote cache before Zen 4, then reserved
    replace(LOAD, l1_tlb_miss=True, physical_valid=False),  # from Zen 5 the TLB bits need it
])


def record(factory, cpu, kernel):
    script = "background off; stallscope record -q --db all.db -- planted /plan"
    guest = boot(factory.mktemp("guest"), script, cpu=cpu, kernel=kernel, programs=[STALLSCOPE],
                 files={"/plan": plan(*ibs_runs(), QUIRKS)})
    return guest / "all.db"


@pytest.fixture(scope="module")
def zen2(tmp_path_factory):
    return record(tmp_path_factory, ZEN2, "6.1")


@pytest.fixture(scope="module")
def zen3(tmp_path_factory):
    return record(tmp_path_factory, ZEN3, "6.12")


@pytest.fixture(scope="module")
def zen5(tmp_path_factory):
    return record(tmp_path_factory, ZEN5, "6.12")


def test_zen2_has_no_op_cache_or_l3_bits(zen2):
    rows = planted_rows(zen2, "frontend")
    assert_columns(rows["icache_bound"], latency=1880 * ROUNDS, oc_miss_pct=None, l3_miss_pct=None,
                   ic_miss_pct=60, l2_miss_pct=30)
    assert_columns(rows["itlb_bound"], page_4k_pct=45, page_2m_pct=50, page_1g_pct=5)


def test_zen3_also_gets_l1i_misses_wrong(zen3):
    assert_columns(planted_rows(zen3, "frontend")["icache_bound"], latency=1880 * ROUNDS,
                   oc_miss_pct=None, l3_miss_pct=None, ic_miss_pct=None, l2_miss_pct=30)


def test_zen3_has_its_own_page_size_codes(zen3):
    assert_columns(planted_rows(zen3, "frontend")["itlb_bound"], page_4k_pct=45, page_16k_pct=50,
                   page_2m_pct=5, page_1g_pct=0)


def test_zen2_uses_the_old_data_sources(zen2):
    rows = planted_rows(zen2, "memory")
    assert_columns(rows["dram_bound"], dram_pct=40, other_ccx_pct=None, own_ccx_pct=None)
    assert_columns(rows["beta"], dram_pct=50, remote_pct=25, l1_tlb_miss_pct=25)


def test_zen3_ignores_a_spoilt_data_source(zen3):
    assert_columns(planted_rows(zen3, "memory")["beta"], dram_pct=25, remote_pct=25,
                   other_ccx_pct=None)


def test_zen5_needs_the_physical_address_for_tlb_bits(zen5):
    assert_columns(planted_rows(zen5, "memory")["beta"], dram_pct=50, remote_pct=0,
                   l1_tlb_miss_pct=0)


def test_older_cores_have_no_topdown_and_say_why_they_have_no_branch_stacks(zen2, zen3):
    for db in (zen2, zen3):
        assert query(db, "SELECT * FROM topdown_split") == []
        assert query(db, "SELECT source FROM missing_sources") == [{"source": "lbr"}]


def test_zen5_has_eight_slots_and_another_resync_event(zen5):
    (row,) = [row for row in report(zen5, "topdown") if row["scope"] == "target"]
    assert_columns(row, frontend_bound_pct=22.5, bad_speculation_pct=3.75, backend_bound_pct=30,
                   retiring_pct=11.25, smt_contention_pct=7.5, frontend_latency_pct=7.5,
                   mispredicts_pct=2.25, restarts_pct=1.5)
