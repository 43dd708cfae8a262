/*
 * SQLite calls that fail the way the rest of the code does. `types` has a letter for each
 * parameter that follows: i int, l int64_t, d double, t text (NULL binds NULL).
 */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "lib/util/cleanup.h"

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)
#define _cleanup_statement_ _cleanup_(sqlite3_finalize)

/* Turns the connection's last error into ours: -EBUSY, -ENOSPC, -EUCLEAN, -EACCES, -EINTR, ... */
int sql_fail(sqlite3 *db);

/* Any number of statements, without parameters. */
int sql_script(sqlite3 *db, const char *script);
int sql_prepare(sqlite3 *db, sqlite3_stmt **statement, const char *sql, const char *types, ...);
/* Resets the statement and binds new parameters. */
int sql_bind(sqlite3_stmt *statement, const char *types, ...);
/* 1 for a row, 0 at the end. */
int sql_step(sqlite3_stmt *statement);
/* Runs one statement to its end. */
int sql_run(sqlite3 *db, const char *sql, const char *types, ...);
/* The first column of the first row: 1 if there is one, 0 (leaving `value` alone) if none or NULL.
 */
int sql_integer(sqlite3 *db, int64_t *value, const char *sql, const char *types, ...);

/* NULL for NULL. Valid until the next step. */
static inline const char *sql_text(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column);
}
