/* The stored views: every file in schema/views/ and schema/reports/. */
#pragma once

#include <sqlite3.h>

/* Within the caller's transaction. Writes nothing if the database has this binary's views. */
int views_install(sqlite3 *db);
