#include "lib/fleet/merge.h"

#include <fcntl.h>

#include "lib/fleet/renumber.h"
#include "lib/store/sql.h"
#include "lib/store/store.h"
#include "lib/store/windows.h"
#include "lib/util/embedded.h"
#include "lib/util/error.h"

/* SQLite's steps for a few megabytes of rows. */
enum {
    STEPS_PER_WRITEBACK = 10000000
};

static int start_writeback(void *fd)
{
    sync_file_range(*(int *)fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return 0;
}

void merge_write_early(sqlite3 *db, int *fd)
{
    *fd = open(sqlite3_db_filename(db, "main"), O_RDONLY | O_CLOEXEC);
    if (*fd >= 0)
        sqlite3_progress_handler(db, STEPS_PER_WRITEBACK, start_writeback, fd);
}

static int remove_superseded(sqlite3 *db)
{
    _cleanup_statement_ sqlite3_stmt *windows = NULL;
    TRY(sql_prepare(db, &windows, "SELECT id FROM superseded", ""));
    int found;
    while ((found = sql_step(windows)) > 0)
        TRY(windows_delete(db, sqlite3_column_int64(windows, 0)));
    return found;
}

static int copy_rows(sqlite3 *db, int64_t *rows)
{
    _cleanup_statement_ sqlite3_stmt *statements = NULL;
    TRY(sql_prepare(db, &statements, embedded_text("schema/merge/4-rows.sql"), ""));
    int found;
    while ((found = sql_step(statements)) > 0) {
        TRY(sql_script(db, sql_text(statements, 0)));
        *rows += sqlite3_changes64(db);
    }
    return found;
}

static int merge_attached(sqlite3 *db, struct merge_result *merged)
{
    /* Deferred, and then a write that changes nothing: IMMEDIATE would lock the source too. */
    TRY(sql_script(db, "BEGIN; DELETE FROM main.meta WHERE false"));
    TRY(sql_script(db, embedded_text("schema/merge/1-plan.sql")));
    TRY(remove_superseded(db));
    TRY(sql_script(db, embedded_text("schema/merge/2-names.sql")));
    TRY(sql_integer(db, &merged->windows, "SELECT count(*) FROM window_map", ""));
    _cleanup_(renumbering_destroy) struct renumbering *renumbering = NULL;
    TRY(renumbering_attach(db, &renumbering));
    TRY(sql_script(db, embedded_text("schema/merge/3-functions.sql")));
    merged->rows = sqlite3_changes64(db); /* of the last statement: the functions added */
    TRY(copy_rows(db, &merged->rows));
    TRY(sql_script(db, embedded_text("schema/upkeep/unused-names.sql")));
    return sql_script(db, "COMMIT");
}

int merge_database(sqlite3 *db, const char *source_path, struct merge_result *merged)
{
    *merged = (struct merge_result){0};
    TRY(sql_script(db, "PRAGMA main.cache_size = -32768; PRAGMA temp.cache_size = -32768"));
    TRY(store_attach_source(db, source_path));
    int result = merge_attached(db, merged);
    if (result == -EUCLEAN)
        result = fail(EUCLEAN,
                      "this database or %s is damaged; check both with sqlite3's"
                      " PRAGMA integrity_check",
                      sqlite3_db_filename(db, "main"));
    if (result < 0)
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    /* Changing temp_store drops every temporary table. */
    sqlite3_exec(db, "DETACH source; PRAGMA temp_store = MEMORY; PRAGMA temp_store = FILE", NULL,
                 NULL, NULL);
    return result < 0 ? fail_within(result, "%s", source_path) : 0;
}
