#include <stdlib.h>

#include "lib/query/time_expression.h"
#include "lib/util/clock.h"
#include "tests/unit/unit.h"

/* date -u -d '2026-12-25 10:00' +%s */
#define NOW INT64_C(1798192800000)

static int64_t parsed(const char *text)
{
    int64_t ms = 0;
    CHECK_OK(time_parse(text, NOW, &ms));
    return ms;
}

TEST(time_ago)
{
    CHECK_EQ(parsed("15m"), NOW - 15 * MS_PER_MINUTE);
    CHECK_EQ(parsed("-2d"), NOW - 2 * MS_PER_DAY);
    CHECK_EQ(parsed(" 2 Hours AGO\r\n"), NOW - 2 * MS_PER_HOUR);
    CHECK_EQ(parsed("1h30m"), NOW - 90 * MS_PER_MINUTE);
    CHECK_EQ(parsed("Now"), NOW);
    CHECK_EQ(parsed("5000w"), 1);
}

TEST(time_local_follows_the_zone_and_its_summer_time)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    CHECK_EQ(parsed("2026-12-25 11:00"), NOW);
    CHECK_EQ(parsed("2026-12-25T11:00:30"), NOW + 30 * MS_PER_SECOND);
    CHECK_EQ(parsed("2026-12-25"), NOW - 11 * MS_PER_HOUR);
    CHECK_EQ(parsed("2026-07-01 02:00"), INT64_C(1782864000000));
    CHECK_EQ(parsed("10:00"), NOW - MS_PER_HOUR);
    CHECK_EQ(parsed("today"), NOW - 11 * MS_PER_HOUR);
    CHECK_EQ(parsed("yesterday 11:00"), NOW - MS_PER_DAY);
    CHECK_TEXT(time_format(NOW).text, "2026-12-25 11:00:00");
}

TEST(time_with_a_zone_ignores_the_local_one)
{
    setenv("TZ", "EST5", 1);
    CHECK_EQ(parsed("2026-12-25T10:00:00Z"), NOW);
    CHECK_EQ(parsed("2026-12-25t10:00:00.250999z"), NOW + 250);
    CHECK_EQ(parsed("2026-12-25T15:30:00+05:30"), NOW);
    CHECK_EQ(parsed("2026-12-25 02:00:00-08:00"), NOW);
    CHECK_EQ(parsed("2026-12-25 10:00 UTC"), NOW);
    CHECK_EQ(parsed("@1798192800"), NOW);
}

TEST(time_nonsense_is_refused)
{
    int64_t ms = 0;
    CHECK_FAILS(time_parse("", NOW, &ms), "is not a time");
    CHECK_FAILS(time_parse("tuesday", NOW, &ms), "is not a time");
    CHECK_FAILS(time_parse("2026-12-25 25:00", NOW, &ms), "is not a time");
    CHECK_FAILS(time_parse("2026-12-25 10:00 pm", NOW, &ms), "is not a time");
    CHECK_FAILS(time_parse("12/25/2026", NOW, &ms), "is not a time");
    CHECK_FAILS(time_parse("2026-02-30", NOW, &ms), "is no day");
    CHECK_FAILS(time_parse("26-12-25", NOW, &ms), "is no day");
    CHECK_FAILS(time_parse("1798192800", NOW, &ms), "needs a unit");
    CHECK_EQ(ms, 0);
}

TEST(time_periods)
{
    int64_t since = 0;
    int64_t until = 0;
    CHECK_OK(time_parse_period("2h..1h", NOW, &since, &until));
    CHECK_EQ(since, NOW - 2 * MS_PER_HOUR);
    CHECK_EQ(until, NOW - MS_PER_HOUR);
    CHECK_OK(time_parse_period("1h..", NOW, &since, &until));
    CHECK_EQ(until, 0);
    CHECK_FAILS(time_parse_period("1h..2h", NOW, &since, &until), "earlier time first");
    CHECK_FAILS(time_parse_period("1h", NOW, &since, &until), "FROM..TO");
}
