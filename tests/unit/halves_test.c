#include "lib/query/halves.h"

#include "lib/store/sql.h"
#include "lib/store/store.h"
#include "tests/unit/unit.h"

static const char FILL[] =
    "CREATE TABLE padding AS SELECT zeroblob(9000000);"
    "INSERT INTO runs (id, uid, database_id, kind, target, start_ms, version, host)"
    " VALUES (1, 'u', 'd', 'record', 'host', 0, '0', 'alpha');"
    "INSERT INTO windows (run_id, tier, first_seq, last_seq, start_ms, end_ms, duration_ms)"
    " SELECT 1, 0, value, value, value, value + 1, 1 FROM json_each('[1,2,3,4,5]')";

static int64_t windows_of(sqlite3 *db)
{
    int64_t count = 0;
    CHECK_OK(sql_integer(db, &count, "SELECT count(*) FROM selected_windows", ""));
    return count;
}

static void check_split(const char *meanwhile, int64_t own_windows)
{
    _cleanup_(store_close) sqlite3 *writer = NULL;
    _cleanup_(store_close) sqlite3 *reader = NULL;
    CHECK_OK(store_open_writer(unit_path("x.db"), &writer));
    CHECK_OK(sql_script(writer, FILL));
    CHECK_OK(store_use_wal(writer));
    CHECK_OK(store_open_reader(unit_path("x.db"), &reader));

    const struct selection_options options = {.kinds = SUMS_EVENTS};
    _deinit_(selection_close) struct selection selection = {0};
    _deinit_(halves_deinit) struct halves halves;
    halves_init(&halves, reader, true);
    CHECK_OK(selection_open(&selection, reader, &(struct filters){0}, &options));
    CHECK_OK(sql_script(writer, meanwhile));
    CHECK_OK(halves_split(&halves, &selection, &options));
    CHECK_EQ(windows_of(reader), own_windows);
    CHECK_EQ(halves.count == HALVES ? windows_of(halves.db[1]) : 0, 5 - own_windows);
    CHECK_OK(halves_join(&halves));
    CHECK_EQ(windows_of(reader), 5);
}

TEST(halves_share_the_windows)
{
    check_split("", 3);
}

TEST(halves_never_mix_two_snapshots)
{
    check_split("DELETE FROM windows WHERE id = 1", 5);
}
