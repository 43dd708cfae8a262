/*
 * Hands rows in memory to one INSERT ... SELECT. A statement for each row costs three times as
 * much: it opens its cursor anew and searches the tree from the root, where this one appends.
 */
#pragma once

#include <sqlite3.h>
#include <stddef.h>

enum {
    ROW_FEED_MAX_COLUMNS = 48
};

struct row_feed {
    size_t count;
    /* Gives a value with sqlite3_result_*(). */
    void (*read)(const struct row_feed *feed, size_t row, int column, sqlite3_context *result);
};

/* Once for a connection. */
int row_feed_enable(sqlite3 *db);
/* `columns` has commas between the names. A failure leaves some rows in, so roll back after it. */
int row_feed_prepare(sqlite3 *db, const char *table, const char *columns, sqlite3_stmt **insert);
int row_feed_insert(sqlite3_stmt *insert, const struct row_feed *feed);
