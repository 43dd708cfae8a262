/*
 * Sends each closed window to ClickHouse so that it counts exactly once. The cursor is the server's
 * own list of finished windows, so nothing is kept here, and no failure can move it wrongly.
 * schema/clickhouse/1-tables.sql says why a repeat is harmless.
 */
#pragma once

#include <sqlite3.h>

#include "lib/fleet/clickhouse.h"

struct push_result {
    int64_t windows;
    int64_t rows;
    VEC(char *) gaps; /* sentences about data that expired before it was sent */
};

void push_result_deinit(struct push_result *result);

/* `labels` are NAME=VALUE, NULL-terminated. The result also tells how far a failed push came. */
int push_database(struct clickhouse *server, sqlite3 *db, const char *const *labels,
                  struct push_result *result);
