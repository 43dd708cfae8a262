"""IBS samples from the kernel's own driver, on the instructions where they were planted."""
import json

from tests import binutils
from tests.guest.rig import STALLSCOPE, Fetch, Op, Run, boot, plan
from tests.support import stallscope

PLAN = plan(Run("alpha", rounds=10,
                fetches=[Fetch(200, at="+129", ic_miss=True), Fetch(5, at="+512")],
                ops=[Op(at="+256", load=True, dc_miss=True, latency=300),
                     Op(at="+384", branch=True, mispredicted=True)]))


def test_planted_stalls(tmp_path):
    guest = boot(tmp_path, programs=[STALLSCOPE], files={"/plan": PLAN}, script="""
        background off
        stallscope record -q --source ibs-fetch,ibs-op --db a.db -- planted /plan
        cp "$(command -v planted)" planted""")
    program = guest / "planted"
    rows = json.loads(stallscope("annotate", "alpha", "--db", guest / "a.db", "--format", "json",
                                 "--symbols", program.parent).stdout)
    addresses = list(binutils.instructions(program, "alpha"))
    assert [int(row["address"], 16) for row in rows] == addresses

    for offset, column, value in ((129, "fetch_latency", 2000), (512, "fetch_latency", 50),
                                  (129, "ic_misses", 10), (256, "load_latency", 3000),
                                  (384, "mispredicts", 10)):
        address = max(address for address in addresses if address <= addresses[0] + offset)
        row = rows[addresses.index(address)]
        assert row[column] == value
        assert [row["line"]] == binutils.source_lines(program, [address])
