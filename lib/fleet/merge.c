#include "lib/fleet/merge.h"

#include "lib/store/sql.h"
#include "lib/store/store.h"
#include "lib/store/windows.h"
#include "lib/util/embedded.h"
#include "lib/util/error.h"
#include "lib/util/hashmap.h"

/* Function ids are remembered until there are this many, since a window's stacks share most. */
enum {
    REMEMBERED_IDS = 1 << 17
};

struct renumbered {
    int64_t key;
    int64_t id;
};

struct renumbering {
    sqlite3_stmt *lookup;
    struct hashmap ids;
};

static void renumbering_deinit(struct renumbering *renumbering)
{
    sqlite3_finalize(renumbering->lookup);
    hashmap_deinit(&renumbering->ids);
}

/* 0 if the source has no such function. */
static int64_t new_id(struct renumbering *renumbering, int64_t old)
{
    if (renumbering->ids.count >= REMEMBERED_IDS)
        hashmap_clear(&renumbering->ids);
    struct renumbered *known = hashmap_put(&renumbering->ids, &old, NULL);
    if (!known->id && sql_bind(renumbering->lookup, "l", old) == 0 &&
        sql_step(renumbering->lookup) > 0)
        known->id = sqlite3_column_int64(renumbering->lookup, 0);
    return known->id;
}

/* With json_each() this took a fifth of a merge. */
static void renumber_frames(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    sqlite3_str *frames = sqlite3_str_new(NULL);
    for (char *end = (char *)sqlite3_value_text(values[0]); end && (*end == '[' || *end == ',');) {
        char before = *end;
        int64_t id = new_id(sqlite3_user_data(context), strtoll(end + 1, &end, 10));
        sqlite3_str_appendf(frames, "%c%lld", before, (long long)id);
    }
    sqlite3_str_appendchar(frames, 1, ']');
    sqlite3_result_text(context, sqlite3_str_finish(frames), -1, sqlite3_free);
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
    _deinit_(renumbering_deinit) struct renumbering renumbering = {
        .ids = HASHMAP_OF(struct renumbered)};
    TRY(sql_prepare(db, &renumbering.lookup, "SELECT new FROM function_map WHERE old = ?", ""));
    if (sqlite3_create_function(db, "renumber_frames", 1, SQLITE_UTF8, &renumbering,
                                renumber_frames, NULL, NULL) != SQLITE_OK)
        return sql_fail(db);
    _cleanup_statement_ sqlite3_stmt *statements = NULL;
    TRY(sql_prepare(db, &statements, embedded_text("schema/merge/3-rows.sql"), ""));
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
    int64_t last_function = 0;
    TRY(sql_integer(db, &last_function, "SELECT max(id) FROM main.functions", ""));
    TRY(sql_script(db, embedded_text("schema/merge/2-names.sql")));
    TRY(sql_integer(db, &merged->windows, "SELECT count(*) FROM window_map", ""));
    TRY(sql_integer(db, &merged->rows, "SELECT count(*) FROM function_map WHERE new > ?", "l",
                    last_function));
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
