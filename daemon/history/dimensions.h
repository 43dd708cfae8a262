/*
 * Finds or adds the database rows for the catalog's numbers, and remembers their ids. An id is
 * remembered only as long as the lease that keeps its row from being removed.
 */
#pragma once

#include <sqlite3.h>

#include "daemon/history/batch.h"

struct stored_id {
    int64_t id;
    int64_t valid_until; /* a window id */
};

typedef VEC(struct stored_id) stored_ids;

enum dimension_statement {
    INSERT_OWNER,
    RENEW_OWNER,
    UPSERT_BUILD,
    FIND_SYMBOL,
    INSERT_SYMBOL,
    FIND_FUNCTION,
    INSERT_FUNCTION,
    NAME_FUNCTION,
    DIMENSION_STATEMENTS,
};

struct dimensions {
    sqlite3 *db;
    const struct catalog *catalog;
    bool leases_expire;
    uint32_t catalog_generation;
    int64_t window_id; /* of the window that is being written */
    sqlite3_stmt *statements[DIMENSION_STATEMENTS];
    stored_ids owners;
    stored_ids builds;
    stored_ids functions;
    VEC(int64_t) streams; /* by stream number */
};

int dimensions_init(struct dimensions *dimensions, sqlite3 *db, const struct catalog *catalog,
                    bool leases_expire);
void dimensions_deinit(struct dimensions *dimensions);
/* After a rollback. */
void dimensions_forget(struct dimensions *dimensions);

/* Before each batch; adds its streams. */
int dimensions_begin(struct dimensions *dimensions, const struct batch *batch);
int dimensions_owner(struct dimensions *dimensions, uint32_t owner, int64_t *id);
int dimensions_build(struct dimensions *dimensions, uint32_t build, int64_t *id);
int dimensions_function(struct dimensions *dimensions, uint32_t function, int64_t *id);
