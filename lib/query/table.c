#include "lib/query/table.h"

#include <math.h>
#include <strings.h>

#include "lib/store/sql.h"
#include "lib/util/error.h"
#include "lib/util/text.h"

void table_truncate(struct table *table, size_t rows)
{
    while (table->cells.count > rows * table->columns.count) {
        struct cell *cell = &table->cells.items[--table->cells.count];
        if (cell->type == CELL_TEXT)
            free(cell->text);
    }
}

void table_deinit(struct table *table)
{
    table_truncate(table, 0);
    vec_for_each(name, &table->columns)
        free(*name);
    vec_free(&table->columns);
    vec_free(&table->cells);
}

void table_add_column(struct table *table, const char *name)
{
    vec_push(&table->columns, xstrdup(name));
}

void table_add_null(struct table *table)
{
    vec_push(&table->cells, (struct cell){CELL_NULL});
}

void table_add_integer(struct table *table, int64_t value)
{
    vec_push(&table->cells, (struct cell){CELL_INTEGER, .integer = value});
}

void table_add_real(struct table *table, double value)
{
    vec_push(&table->cells, (struct cell){isfinite(value) ? CELL_REAL : CELL_NULL, .real = value});
}

void table_add_text(struct table *table, const char *text)
{
    vec_push(&table->cells, (struct cell){text ? CELL_TEXT : CELL_NULL, .text = xstrdup(text)});
}

void table_add_cell(struct table *table, const struct cell *cell)
{
    struct cell copy = *cell;
    if (copy.type == CELL_TEXT)
        copy.text = xstrdup(copy.text);
    vec_push(&table->cells, copy);
}

void table_add_value(struct table *table, sqlite3_value *value)
{
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
        table_add_integer(table, sqlite3_value_int64(value));
        break;
    case SQLITE_FLOAT:
        table_add_real(table, sqlite3_value_double(value));
        break;
    case SQLITE_BLOB: {
        char *hex = text_hex(sqlite3_value_blob(value), sqlite3_value_bytes(value));
        vec_push(&table->cells, (struct cell){CELL_TEXT, .text = hex});
        break;
    }
    default:
        table_add_text(table, (const char *)sqlite3_value_text(value));
    }
}

int table_read_some(struct table *table, sqlite3_stmt *statement, size_t rows)
{
    int columns = sqlite3_column_count(statement);
    if (!table->columns.count)
        for (int i = 0; i < columns; i++)
            table_add_column(table, sqlite3_column_name(statement, i));
    int row = 1;
    while (rows-- && (row = sql_step(statement)) > 0)
        for (int i = 0; i < columns; i++)
            table_add_value(table, sqlite3_column_value(statement, i));
    return row;
}

int table_read(struct table *table, sqlite3_stmt *statement)
{
    return table_read_some(table, statement, SIZE_MAX);
}

int table_query(struct table *table, sqlite3 *db, const char *sql)
{
    _cleanup_statement_ sqlite3_stmt *statement = NULL;
    TRY(sql_prepare(db, &statement, sql, ""));
    return table_read(table, statement);
}

int table_column(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->columns.count; i++)
        if (strcasecmp(table->columns.items[i], name) == 0)
            return (int)i;
    return -1;
}

static const struct cell *named_cell(const struct table *table, size_t row, const char *name)
{
    static const struct cell absent = {CELL_NULL};
    int column = table_column(table, name);
    return column < 0 ? &absent : table_cell(table, row, column);
}

double table_number(const struct table *table, size_t row, const char *column)
{
    const struct cell *cell = named_cell(table, row, column);
    if (cell->type == CELL_INTEGER)
        return (double)cell->integer;
    return cell->type == CELL_REAL ? cell->real : NAN;
}

const char *table_text(const struct table *table, size_t row, const char *column)
{
    const struct cell *cell = named_cell(table, row, column);
    return cell->type == CELL_TEXT ? cell->text : NULL;
}
