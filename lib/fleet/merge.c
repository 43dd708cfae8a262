#include "lib/fleet/merge.h"

#include <fcntl.h>

#include "lib/fleet/merge_sums.h"
#include "lib/store/sql.h"
#include "lib/store/store.h"
#include "lib/store/windows.h"
#include "lib/util/embedded.h"
#include "lib/util/error.h"
#include "lib/util/text.h"

enum {
    STEPS_PER_WRITEBACK = 10000000, /* SQLite's, for a few megabytes of rows */
    MAX_ATTEMPTS = 20,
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

/* Window ids only grow and `kept` only falls, so this tells one set of windows from any other. */
static int describe_windows(sqlite3 *db, const char *schema, char **description)
{
    _cleanup_free_ char *sql =
        xasprintf("SELECT json_array(max(id), count(*), total(kept),"
                  " (SELECT value FROM %1$s.meta WHERE key = 'database_id')) FROM %1$s.windows",
                  schema);
    _cleanup_statement_ sqlite3_stmt *row = NULL;
    TRY(sql_prepare(db, &row, sql, ""));
    TRY(sql_step(row));
    *description = xstrdup(sql_text(row, 0));
    return 0;
}

/* The source is read through two connections, and its daemon may commit between their starts. */
static int begin_together(sqlite3 *db, sqlite3 *source)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        /* Deferred, and then a write that changes nothing: IMMEDIATE would lock the source too. */
        TRY(sql_script(db, "BEGIN; DELETE FROM main.meta WHERE false"));
        TRY(sql_script(source, "BEGIN"));
        _cleanup_free_ char *first = NULL;
        _cleanup_free_ char *second = NULL;
        TRY(describe_windows(db, "source", &first));
        TRY(describe_windows(source, "main", &second));
        if (text_equal(first, second))
            return 0;
        TRY(sql_script(db, "ROLLBACK"));
        TRY(sql_script(source, "ROLLBACK"));
    }
    return fail(EBUSY, "it changes too often to be read; merge a copy of it");
}

static int start_reader(sqlite3 *db, sqlite3 *source, struct sum_reader **reader)
{
    _cleanup_statement_ sqlite3_stmt *windows = NULL;
    TRY(sql_prepare(db, &windows, "SELECT json_group_array(id) FROM wanted", ""));
    TRY(sql_step(windows));
    return sum_reader_create(source, sql_text(windows, 0), reader);
}

static int merge_attached(sqlite3 *db, sqlite3 *source, struct merge_result *merged)
{
    TRY(begin_together(db, source));
    TRY(sql_script(db, embedded_text("schema/merge/1-plan.sql")));
    _cleanup_(sum_reader_destroy) struct sum_reader *reader = NULL;
    TRY(start_reader(db, source, &reader));
    TRY(remove_superseded(db));
    TRY(sql_script(db, embedded_text("schema/merge/2-names.sql")));
    TRY(sql_integer(db, &merged->windows, "SELECT count(*) FROM window_map", ""));
    _cleanup_(renumbering_destroy) struct renumbering *renumbering = NULL;
    TRY(renumbering_attach(db, &renumbering));
    TRY(sql_script(db, embedded_text("schema/merge/3-functions.sql")));
    merged->rows = sqlite3_changes64(db); /* of the last statement: the functions added */
    int64_t changes = sqlite3_total_changes64(db);
    TRY(sql_script(db, embedded_text("schema/merge/4-rows.sql")));
    merged->rows += sqlite3_total_changes64(db) - changes;
    TRY(merge_sums(db, reader, renumbering, &merged->rows));
    TRY(sql_script(db, embedded_text("schema/upkeep/unused-names.sql")));
    return sql_script(db, "COMMIT");
}

int merge_database(sqlite3 *db, const char *source_path, struct merge_result *merged)
{
    *merged = (struct merge_result){0};
    TRY(sql_script(db, "PRAGMA main.cache_size = -32768; PRAGMA temp.cache_size = -32768"));
    _cleanup_(store_close) sqlite3 *source = NULL;
    TRY(store_open_reader(source_path, &source));
    TRY(store_attach_source(db, source));
    int result = merge_attached(db, source, merged);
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
