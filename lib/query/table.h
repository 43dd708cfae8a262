/* The result of a query, in memory. A zeroed struct is an empty table. It owns all its text. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "lib/util/vec.h"

enum cell_type {
    CELL_NULL,
    CELL_INTEGER,
    CELL_REAL,
    CELL_TEXT,
};

struct cell {
    enum cell_type type;
    union {
        int64_t integer;
        double real;
        char *text; /* as stored: pass it through text_clean() before showing it */
    };
};

struct table {
    VEC(char *) columns;
    VEC(struct cell) cells; /* row by row */
};

void table_deinit(struct table *table);
/* Keeps at most the first `rows` rows. */
void table_truncate(struct table *table, size_t rows);

/* Appends every row; an empty table takes its columns from the statement. Blobs become hex. */
int table_read(struct table *table, sqlite3_stmt *statement);
/* At most `rows` of them. 1 if there may be more. */
int table_read_some(struct table *table, sqlite3_stmt *statement, size_t rows);
/* Every row, from SQL without parameters. */
int table_query(struct table *table, sqlite3 *db, const char *sql);

/* To build one by hand: first the columns, then each row's cells from left to right. */
void table_add_column(struct table *table, const char *name);
void table_add_null(struct table *table);
void table_add_integer(struct table *table, int64_t value);
void table_add_real(struct table *table, double value);     /* NULL unless finite */
void table_add_text(struct table *table, const char *text); /* NULL for NULL */
void table_add_cell(struct table *table, const struct cell *cell);
void table_add_value(struct table *table, sqlite3_value *value);

static inline size_t table_rows(const struct table *table)
{
    return table->columns.count ? table->cells.count / table->columns.count : 0;
}

static inline const struct cell *table_cell(const struct table *table, size_t row, size_t column)
{
    return &table->cells.items[row * table->columns.count + column];
}

/* The index of a column, ignoring case; or -1. */
int table_column(const struct table *table, const char *name);
/* NAN if there is no such column, or the cell is no number. */
double table_number(const struct table *table, size_t row, const char *column);
/* NULL if there is no such column, or the cell is no text. */
const char *table_text(const struct table *table, size_t row, const char *column);
