/* Runs a query that a person wrote. */
#pragma once

#include "lib/query/table.h"

/* Refuses anything but one statement that only reads this database. */
int read_only_query(sqlite3 *db, const char *sql, struct table *table);
