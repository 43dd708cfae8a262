"""Branch records that a compiler must never see."""

import pytest

from tests.guest.checks import tallies
from tests.guest.rig import STALLSCOPE, Branch, Run, boot, plan
from tests.support import query

ROUNDS = 10

BOGUS = Run("alpha", rounds=ROUNDS, stacks=[
    [Branch("+200", "+250"), Branch("+100", "+150")],
    [Branch("+900", "beta", wrong_path=True), Branch("+200", "+250"), Branch("+100", "+150")],
    [Branch("+200", "+250"), Branch("+300", "+350")],  # runs backwards, from 350 to 200
    [Branch("+200", "+250"), Branch("+400", "getpid")],  # runs from libc to here
    [Branch("beta+200", "beta+250"), Branch("+100", "+150")],  # runs from one function to the next
])

# Without randomised addresses, these are as valid in the second program as in the first.
BEFORE_EXEC = Run("delta", rounds=ROUNDS, stacks=[[Branch("+800", "+850"), Branch("+700", "+750")]])
AFTER_EXEC = Run("alpha", rounds=ROUNDS, stacks=[[Branch("+200", "+0"), Branch("+100", "+150")]])

SCRIPT = """
background off
stallscope record -q --source lbr --db bogus.db -- planted /bogus
tally bogus
echo 0 >/proc/sys/kernel/randomize_va_space
stallscope record -q --source lbr --db exec.db -- taskset -c 0 planted /before
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return boot(tmp_path_factory.mktemp("guest"), SCRIPT, programs=[STALLSCOPE], files={
        "/bogus": plan(BOGUS),
        "/before": plan(BEFORE_EXEC, "exec planted-twin /after"),
        "/after": plan(AFTER_EXEC)})


def edges(db):
    rows = query(db, "SELECT image, function, to_image, to_function, count FROM branch_edges")
    return {(row["image"], row["function"],
             row["to_function"] if row["to_image"] == row["image"] else row["to_image"]):
            row["count"] for row in rows}


def ranges(db):
    rows = query(db, """SELECT image, function, from_offset - start AS first,
                               to_offset - start AS last, sum(count) AS count
                        FROM range_sums JOIN functions ON functions.id = function_id
                        JOIN symbols ON symbols.id = symbol_id GROUP BY 1, 2, 3, 4""")
    return {(row["image"], row["function"], row["first"], row["last"]): row["count"]
            for row in rows}


def test_a_wrong_path_is_no_edge(guest):
    assert edges(guest / "bogus.db") == {
        ("planted", "alpha", "alpha"): 8 * ROUNDS,
        ("planted", "alpha", "libc.so.6"): ROUNDS,
        ("planted", "beta", "beta"): ROUNDS,
    }


def test_only_possible_ranges_are_kept(guest):
    assert ranges(guest / "bogus.db") == {("planted", "alpha", 150, 200): 2 * ROUNDS}


def test_what_is_dropped_is_counted_by_cause(guest):
    assert tallies(guest / "bogus.db", "lbr", "dropped") == dict.fromkeys(
        ("wrong_path", "range_backwards", "range_across_images", "range_across_functions"), ROUNDS)


def test_no_edge_from_before_an_exec_is_credited_to_the_new_program(guest):
    assert guest.samples(stale=1) == 1
    found = edges(guest / "exec.db")
    assert set(found) == {("planted", "delta", "delta"), ("planted-twin", "alpha", "alpha")}
    assert {key[:2] for key in ranges(guest / "exec.db")} == {key[:2] for key in found}
    # Near an exec, true records may be given up too, but none may vanish.
    dropped = tallies(guest / "exec.db", "lbr", "dropped")["before_exec"]
    assert sum(found.values()) + dropped == 4 * ROUNDS + 2
