#include "daemon/history/database.h"

#include <sys/param.h>

#include "daemon/history/expiry.h"
#include "daemon/history/files.h"
#include "daemon/history/recovery.h"
#include "daemon/history/run_rows.h"
#include "lib/store/sql.h"
#include "lib/store/store.h"
#include "lib/util/error.h"
#include "lib/util/log.h"

enum {
    DAEMON_BUSY_TIMEOUT_MS = 500
};

static void close_file(struct database *database)
{
    window_rows_deinit(&database->rows);
    dimensions_deinit(&database->dimensions);
    store_close(TAKE_PTR(database->db));
    database->run_id = 0;
    database->recovered = false;
}

static int prepare(struct database *database)
{
    sqlite3 *db = database->db;
    if (database->mode != WRITE_ATOMIC)
        TRY(store_use_wal(db));
    /* Statement journals would otherwise go through a file. */
    TRY(sql_script(db, "PRAGMA temp_store = MEMORY"));
    if (database->mode == WRITE_DAEMON)
        sqlite3_busy_timeout(db, DAEMON_BUSY_TIMEOUT_MS);
    TRY(sql_integer(db, &database->recorded_ms, "SELECT max(recorded_ms) FROM windows", ""));
    TRY(dimensions_init(&database->dimensions, db, database->catalog,
                        database->mode == WRITE_DAEMON));
    return window_rows_init(&database->rows, db, &database->dimensions);
}

static int open_file(struct database *database)
{
    int result = store_open_writer(database->path, &database->db);
    if (result == 0)
        result = prepare(database);
    if (result < 0)
        close_file(database);
    return result;
}

static int open_or_replace(struct database *database)
{
    int result = open_file(database);
    if (database->mode != WRITE_DAEMON)
        return result;
    if (result == -EUCLEAN || (result == -EPROTO && files_header_is_damaged(database->path))) {
        TRY(files_set_aside(database->path));
        result = open_file(database);
    }
    return result;
}

int database_init(struct database *database, const char *path, enum write_mode mode,
                  const struct catalog *catalog)
{
    *database = (struct database){
        .path = xstrdup(path),
        .mode = mode,
        .catalog = catalog,
        .remove_if_unused = mode != WRITE_DAEMON && access(path, F_OK) < 0,
    };
    int result = open_or_replace(database);
    /* These pass, and the daemon can sample in the meantime. */
    bool blocked = result == -EBUSY || result == -ENOSPC;
    return blocked && mode == WRITE_DAEMON ? 0 : result;
}

void database_deinit(struct database *database)
{
    bool unused = false;
    if (database->db && database->remove_if_unused) {
        int64_t runs = 1;
        sqlite3_exec(database->db, "ROLLBACK", NULL, NULL, NULL);
        sql_integer(database->db, &runs, "SELECT count(*) FROM runs", "");
        unused = runs == 0;
    }
    close_file(database);
    if (unused)
        unlink(database->path);
    free(database->path);
}

static int write_rows(struct database *database, const struct batch *batch, int64_t recorded_ms)
{
    sqlite3 *db = database->db;
    if (sqlite3_get_autocommit(db))
        TRY(sql_script(db, "BEGIN IMMEDIATE"));
    int64_t bytes_before = 0, bytes_after = 0;
    if (database->mode == WRITE_DAEMON) {
        TRY(expiry_remove_aged(db, batch, recorded_ms));
        TRY(expiry_used_bytes(db, &bytes_before));
    }
    TRY(run_rows_write(db, &batch->run, batch->ends_run, &database->run_id));
    TRY(dimensions_begin(&database->dimensions, batch));
    for (int tier = 0; tier < TIER_COUNT; tier++)
        if (batch->windows[tier])
            TRY(window_rows_write(&database->rows, batch->windows[tier], database->run_id,
                                  recorded_ms));
    bool exact = database->mode != WRITE_DAEMON || batch->windows[TIER_MINUTE];
    TRY(run_rows_write_sightings(db, &database->dimensions, batch, database->run_id, exact));
    if (database->mode == WRITE_DAEMON)
        TRY(expiry_used_bytes(db, &bytes_after));
    database->largest_batch_bytes = MAX(database->largest_batch_bytes, bytes_after - bytes_before);
    return database->mode == WRITE_ATOMIC && !batch->ends_run ? 0 : sql_script(db, "COMMIT");
}

static int write_batch(struct database *database, const struct batch *batch)
{
    int64_t run_id = database->run_id;
    int64_t recorded_ms = database->recorded_ms;
    if (database->mode == WRITE_DAEMON)
        recorded_ms += batch->windows[TIER_FINEST]->duration_ms;
    int result = write_rows(database, batch, recorded_ms);
    if (result < 0) {
        sqlite3_exec(database->db, "ROLLBACK", NULL, NULL, NULL);
        dimensions_forget(&database->dimensions);
        database->run_id = run_id;
        return result;
    }
    database->recorded_ms = recorded_ms;
    return 0;
}

static int write_with_upkeep(struct database *database, const struct batch *batch)
{
    sqlite3 *db = database->db;
    TRY(files_bound_wal(db, batch->history.max_bytes));
    if (!database->recovered)
        TRY(recovery_close_dead_runs(db, batch->run.info.uid));
    database->recovered = true;

    TRY(write_batch(database, batch));

    /* The batch is in: whatever fails from here on must not make the caller write it again. */
    int result = expiry_run(db, batch, database->recorded_ms, database->largest_batch_bytes);
    if (result == -EUCLEAN)
        return result;
    if (result < 0)
        log_warning("cannot remove old windows yet: %s", error_message());
    return 0;
}

int database_write(struct database *database, const struct batch *batch)
{
    if (database->db && database->mode != WRITE_ATOMIC && store_has_moved(database->db)) {
        log_warning("%s was deleted or replaced; opening it again", database->path);
        close_file(database);
        files_remove_wal(database->path);
    }
    if (!database->db)
        TRY(open_or_replace(database));
    if (database->mode != WRITE_DAEMON)
        return write_batch(database, batch);

    int result = write_with_upkeep(database, batch);
    if (result != -EUCLEAN)
        return result;
    /* Renamed first, so that closing writes nothing more into it. */
    TRY(files_set_aside(database->path));
    close_file(database);
    TRY(open_file(database));
    return write_with_upkeep(database, batch);
}
