/* The tables and views in schema/clickhouse/. */
#pragma once

#include <stdbool.h>

#include "lib/fleet/clickhouse.h"

/* Creates what is missing on one server. `cluster` is NULL for a server that stands alone. */
int fleet_schema_create(struct clickhouse *server, const char *cluster);
int fleet_schema_check(struct clickhouse *server);

/* The text with {db} and {current} filled in, in a new string. */
char *fleet_sql(const struct clickhouse *server, const char *text);

bool fleet_column_is_text(const char *column);
