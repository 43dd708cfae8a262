#include "cli/output/formats.h"

#include <inttypes.h>

#include "lib/util/cleanup.h"
#include "lib/util/text.h"

/* Reals get the 15 digits that the sqlite3 shell shows. */
static void print_number(FILE *out, const struct cell *cell)
{
    if (cell->type == CELL_INTEGER)
        fprintf(out, "%" PRId64, cell->integer);
    else
        fprintf(out, "%.15g", cell->real);
}

static void print_quoted(FILE *out, const char *prefix, const char *text, const char *special,
                         char escape)
{
    fprintf(out, "\"%s", prefix);
    for (; *text; text++) {
        if (strchr(special, *text))
            fputc(escape, out);
        fputc(*text, out);
    }
    fputc('"', out);
}

/* A spreadsheet runs a field that begins like a formula, unless an apostrophe comes first. */
static void print_csv_text(FILE *out, const char *text)
{
    _cleanup_free_ char *clean = text_clean(text);
    char first = clean[strspn(clean, " ")];
    bool formula = first && strchr("=+-@", first);
    if (formula || !*clean || strpbrk(clean, ",;\""))
        print_quoted(out, formula ? "'" : "", clean, "\"", '"');
    else
        fputs(clean, out);
}

void print_csv(FILE *out, const struct table *table)
{
    size_t columns = table->columns.count;
    for (size_t i = 0; i < columns; i++) {
        print_csv_text(out, table->columns.items[i]);
        fputc(i + 1 < columns ? ',' : '\n', out);
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        const struct cell *cell = &table->cells.items[i];
        if (cell->type == CELL_TEXT)
            print_csv_text(out, cell->text);
        else if (cell->type != CELL_NULL)
            print_number(out, cell);
        fputc((i + 1) % columns ? ',' : '\n', out);
    }
}

/* Cleaned text has no control characters, so only these two need escaping. */
static void print_json_text(FILE *out, const char *text)
{
    _cleanup_free_ char *clean = text_clean(text);
    print_quoted(out, "", clean, "\"\\", '\\');
}

void print_json(FILE *out, const struct table *table)
{
    fputc('[', out);
    for (size_t row = 0; row < table_rows(table); row++) {
        fputs(row ? ",\n  {" : "\n  {", out);
        for (size_t column = 0; column < table->columns.count; column++) {
            const struct cell *cell = table_cell(table, row, column);
            fputs(column ? ", " : "", out);
            print_json_text(out, table->columns.items[column]);
            fputs(": ", out);
            if (cell->type == CELL_TEXT)
                print_json_text(out, cell->text);
            else if (cell->type == CELL_NULL)
                fputs("null", out);
            else
                print_number(out, cell);
        }
        fputc('}', out);
    }
    fputs(table_rows(table) ? "\n]\n" : "]\n", out);
}
