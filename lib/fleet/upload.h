/* Sends the rows of local views to a ClickHouse table, in one compressed insert. */
#pragma once

#include <sqlite3.h>

#include "lib/fleet/clickhouse.h"

/*
 * Reads temp.outgoing_NAME for each name in the NULL-terminated list. The insert has the columns of
 * them all, and `kind`, if there are several, gets the name. Adds the rows to `sent`.
 */
int upload_views(struct clickhouse *server, const char *table, sqlite3 *db,
                 const char *const *names, int64_t *sent);
