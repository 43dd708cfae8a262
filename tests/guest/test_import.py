"""Stock perf's IBS recording imports to the rows that live sampling gives."""
import pytest

from tests.guest.rig import STALLSCOPE, Fetch, Op, Run, boot, plan
from tests.support import query, stallscope

DRAM_LOAD = Op(load=True, dc_miss=True, l2_miss=True, source=3, latency=300)
CCX_LOAD = Op(load=True, dc_miss=True, l2_miss=True, source=2, latency=150,
              l1_tlb_miss=True)
PLAN = plan(
    Run("alpha", rounds=10,
        fetches=[Fetch(100, oc_miss=True)] * 3 + [Fetch(20, at="+128")] * 7,
        ops=[DRAM_LOAD] * 2 + [Op()] * 3),
    Run("beta", rounds=10,
        fetches=[Fetch(900, l2_miss=True), Fetch(40)], ops=[CCX_LOAD, DRAM_LOAD]))
SCRIPT = """
background off
stallscope record --source ibs-fetch,ibs-op --db live.db -- planted /plan
perf record --no-bpf-event -N -a -R -e ibs_fetch/rand_en=1,period=750000/ \\
    -e ibs_op/cnt_ctl=1,period=4500000/ -o perf.data -- planted /plan
stallscope import --db imported.db perf.data
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return boot(tmp_path_factory.mktemp("guest"), programs=[STALLSCOPE, "perf"],
                files={"/plan": PLAN}, script=SCRIPT)


def rows(db, view):
    """Shares are weighted by the period, which live sampling keeps adjusting."""
    return {row["function"]: {name: value for name, value in row.items() if "share" not in name}
            for row in query(db, f"SELECT * FROM {view} WHERE function IN ('alpha', 'beta')")}


@pytest.mark.parametrize("view, alpha_latency",
                         [("frontend_stalls", 4400), ("memory_stalls", 6000)])
def test_import_equals_live_sampling(guest, view, alpha_latency):
    imported = rows(guest / "imported.db", view)
    assert imported == rows(guest / "live.db", view)
    assert set(imported) == {"alpha", "beta"} and imported["alpha"]["latency"] == alpha_latency


def test_a_machine_without_ibs_imports_the_same_sums(guest, tmp_path):
    stallscope("import", "--db", tmp_path / "here.db", guest / "perf.data")
    sums = "SELECT sum(latency), sum(samples), sum(oc_misses) FROM fetch_sums WHERE level = 0"
    assert query(tmp_path / "here.db", sums) == query(guest / "imported.db", sums)
