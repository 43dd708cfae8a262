"""Runs tests/tools/simulate_host and checks the database that it leaves."""
import json
from dataclasses import dataclass
from pathlib import Path

from tests.support import BUILD, Row, query, run, scalar

SIMULATE = BUILD / "tests/tools/simulate_host"
SMALL = ("containers=4", "functions=400")
DAY_MS = 86_400_000
SAMPLE_TABLES = ("event_sums", "fetch_sums", "op_sums")


@dataclass
class Simulation:
    windows: list[Row]
    samples: int
    truth: list[int]

    def ranked(self) -> list[tuple[str, int]]:
        """Function names with their true time samples, the hottest first."""
        names = (f"module{i // 50}::Handler::process_request_{i}" for i in range(len(self.truth)))
        return sorted(zip(names, self.truth), key=lambda pair: -pair[1])


def simulate(db: Path, *words: str) -> Simulation:
    *windows, last = map(json.loads, run(SIMULATE, db, *words).stdout.splitlines())
    return Simulation(windows, last["samples"], last["truth"])


def samples_in(db: Path, windows: str) -> int:
    return sum(scalar(db, f"SELECT coalesce(sum(samples), 0) FROM {table} WHERE level = 0 "
                          f"AND window_id IN (SELECT id FROM {windows})")
               for table in SAMPLE_TABLES)


def other_share(db: Path, tier: int) -> float:
    """The share of weight in [other], for the stream where it is largest."""
    return float(max(row["share"] for table in SAMPLE_TABLES for row in query(db, f"""
        SELECT total(iif(f.start = -1, weight, 0)) / total(weight) AS share
        FROM {table} JOIN functions f ON f.id = function_id
        WHERE level = 0 AND window_id IN (SELECT id FROM windows WHERE tier = ?)
        GROUP BY stream_id""", tier)))


def top_function_errors(db: Path, simulation: Simulation, window_id: int) -> list[float]:
    stored = {row["function"]: row["n"] for row in query(db, """
        SELECT function, sum(samples) AS n FROM event_sums
        JOIN functions f ON f.id = function_id JOIN symbols s ON s.id = symbol_id
        WHERE window_id = ? AND level = 0
          AND stream_id = (SELECT id FROM streams WHERE source = 'time')
        GROUP BY 1""", window_id)}
    return [abs(stored.get(name, 0) - samples) / samples
            for name, samples in simulation.ranked()[:100]]


def check_references(db: Path) -> None:
    assert query(db, "SELECT * FROM pragma_foreign_key_check LIMIT 3") == []
    assert scalar(db, "SELECT count(*) FROM stacks, json_each(frames) "
                      "WHERE value NOT IN (SELECT id FROM functions)") == 0
    assert scalar(db, "SELECT count(*) FROM op_sums WHERE level = 3 AND detail <> -1 "
                      "AND detail NOT IN (SELECT id FROM functions)") == 0
    for table in SAMPLE_TABLES:
        assert scalar(db, f"SELECT count(*) FROM {table} t WHERE level = 2 AND detail <> -1 AND "
                          "NOT EXISTS (SELECT 1 FROM stacks WHERE window_id = t.window_id "
                          "AND id = detail)") == 0
