"""A day of 1,000 hosts in ClickHouse, and what one hour of the large host takes there."""
from collections.abc import Iterator

from tests import clickhouse
from tests.bench.context import HOUR_SAMPLES, SIMULATE_HOST, Bench
from tests.bench.processes import measure
from tests.bench.results import Result, Target, scaling
from tests.support import STALLSCOPE

PUSHED = 10
COPIES = 1000 // PUSHED


def copy_hosts(server: clickhouse.Server, copies: range) -> None:
    """Each copy is the pushed hosts again, renamed. Only what `frontend` reads is copied."""
    renamed = {"run": "concat(run, toString(copy))", "host": "concat(host, '-', toString(copy))",
               "upload": "cityHash64(upload, copy)"}
    for table, condition in ("windows", "1"), ("sums", "kind IN ('fetch', 'tally') AND level = 0"):
        columns = [f"`{row['name']}`" for row in server.rows(f"DESCRIBE day.{table}")]
        values = ", ".join(renamed.get(column.strip("`"), column) for column in columns)
        for copy in copies:
            server.sql(f"INSERT INTO day.{table}_local ({', '.join(columns)})"
                       f" SELECT {values.replace('copy', str(copy))} FROM day.{table}_local"
                       f" WHERE {condition} AND host NOT LIKE '%-%'")


def stored(servers: list[clickhouse.Server], database: str) -> tuple[int, int]:
    parts = [server.rows("SELECT sum(rows) AS n, sum(bytes_on_disk) AS size FROM system.parts"
                         f" WHERE active AND database = '{database}'")[0] for server in servers]
    return sum(part["n"] for part in parts), sum(part["size"] for part in parts)


def run(bench: Bench) -> Iterator[Result]:
    folder = bench.folder / "clickhouse"
    folder.mkdir()
    with clickhouse.cluster(folder) as (servers, init):
        url = servers[0].url
        for database in "hour", "day":
            measure(STALLSCOPE, "push", "--init", *init, "--database", database)

        measure(SIMULATE_HOST, folder / "large.db", f"1x1h:{HOUR_SAMPLES * 5}")
        cost = measure(STALLSCOPE, "push", url, "--database", "hour", "--db", folder / "large.db")
        rows, size = stored(servers, "hour")
        yield Result(f"Push of the large host's hour, {rows:,} rows", "CPU s", [cost.cpu])
        yield Result("That hour in ClickHouse", "bytes a row", [size / rows])

        for seed in range(PUSHED):
            db = folder / f"{seed}.db"
            measure(SIMULATE_HOST, db, "containers=4", "functions=100", f"seed={seed}",
                    "24x1h:1500")
            measure(STALLSCOPE, "push", url, "--database", "day", "--db", db)

        times = []
        for copies in range(1, COPIES // 10), range(COPIES // 10, COPIES):
            for server in servers:
                copy_hosts(server, copies)
                server.sql("OPTIMIZE TABLE day.sums_local FINAL")
            times.append([measure(STALLSCOPE, "report", "frontend", "--from", url, "--database",
                                  "day").wall for _ in range(bench.settings.repeats)])
        (read,) = servers[0].rows("SELECT count() AS n, uniqExact(host) AS hosts FROM day.sums"
                                  " WHERE kind = 'fetch' AND level = 0")
        yield Result(f"`frontend` on a day of {read['hosts']:,} hosts, {read['n']:,} rows", "s",
                     times[1], Target(2))
        yield scaling("that report", "s", times[1], times[0])
