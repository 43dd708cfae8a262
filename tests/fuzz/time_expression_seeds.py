from collections.abc import Iterable

MOMENTS = ["15m", "1h30m", "2 days ago", "-7.5s", "now", "today", "yesterday 10:00", "10:00:30",
           "2026-12-25", "2026-12-25 10:00", "2026-12-25T10:00:00.123456Z",
           "2026-12-25t10:00:00+05:30", "2026-12-25 10:00 UTC", "@1798192800"]


def seeds() -> Iterable[str | bytes]:
    yield from MOMENTS
    yield from (f"{since}..{until}" for since, until in zip(["", *MOMENTS], [*MOMENTS, ""]))
