/* A database in memory that is filled with sums from ClickHouse; see schema/mirror/. */
#pragma once

#include <sqlite3.h>

#include "lib/fleet/clickhouse.h"

/* One query for rows of one kind. Lists are comma-separated. */
struct mirror_query {
    const char *kind;
    const char *table;    /* here, whose measures are to be summed; or NULL */
    const char *keys;     /* columns to group by */
    const char *computed; /* more columns of temp.fetched, as "EXPRESSION AS the_COLUMN"; or NULL */
    const char *time_key; /* an expression for start_ms to group by; or NULL */
    const char *from;     /* "TABLE WHERE ..." */
};

int mirror_open(sqlite3 **out);
int mirror_fetch(sqlite3 *mirror, struct clickhouse *server, const struct mirror_query *query);
/* Moves what was fetched into the ordinary tables. */
int mirror_finish(sqlite3 *mirror);
