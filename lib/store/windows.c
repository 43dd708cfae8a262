#include "lib/store/windows.h"

#include "lib/store/sql.h"
#include "lib/util/alloc.h"
#include "lib/util/error.h"

static const char *const SAMPLE_TABLES[] = {"event_sums", "fetch_sums", "op_sums", NULL};
static const char *const STACK_TABLES[] = {"stacks", NULL};
static const char *const TOTAL_TABLES[] = {"counter_sums", "tallies", NULL};
static const char *const BRANCH_TABLES[] = {"edge_sums", "range_sums", NULL};

static int delete_rows(sqlite3 *db, const char *const *tables, int64_t window_id,
                       const char *condition)
{
    for (; *tables; tables++) {
        _cleanup_free_ char *sql =
            xasprintf("DELETE FROM %s WHERE window_id = ? AND %s", *tables, condition);
        TRY(sql_run(db, sql, "l", window_id));
    }
    return 0;
}

static int delete_samples(sqlite3 *db, int64_t window_id, enum window_kept kept)
{
    TRY(delete_rows(db, STACK_TABLES, window_id, "true"));
    if (kept == KEPT_FUNCTIONS)
        return delete_rows(db, SAMPLE_TABLES, window_id, "level > 0");
    TRY(delete_rows(db, SAMPLE_TABLES, window_id, "true"));
    return delete_rows(db, TOTAL_TABLES, window_id, "true");
}

int windows_delete(sqlite3 *db, int64_t window_id)
{
    TRY(delete_samples(db, window_id, KEPT_BRANCHES));
    TRY(delete_rows(db, BRANCH_TABLES, window_id, "true"));
    return sql_run(db, "DELETE FROM windows WHERE id = ?", "l", window_id);
}

int windows_thin(sqlite3 *db, int64_t window_id, enum window_kept kept, int64_t running_since_ms)
{
    TRY(delete_samples(db, window_id, kept));
    _cleanup_free_ char *not_running =
        xasprintf("(SELECT build_id FROM functions WHERE id = function_id)"
                  " NOT IN (SELECT build_id FROM sightings WHERE last_ms >= %lld)",
                  (long long)running_since_ms);
    TRY(delete_rows(db, BRANCH_TABLES, window_id, not_running));
    return sql_run(db, "UPDATE windows SET kept = ? WHERE id = ?", "il", kept, window_id);
}
