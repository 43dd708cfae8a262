/* Prepares a query that a person wrote. */
#pragma once

#include <sqlite3.h>

/* Refuses anything but one statement that only reads this database. The connection stays so. */
int read_only_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **prepared);
