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

static void print_csv_row(FILE *out, const struct table *table, size_t row)
{
    for (size_t column = 0; column < table->columns.count; column++) {
        const struct cell *cell = table_cell(table, row, column);
        fputs(column ? "," : "", out);
        if (cell->type == CELL_TEXT)
            print_csv_text(out, cell->text);
        else if (cell->type != CELL_NULL)
            print_number(out, cell);
    }
    fputc('\n', out);
}

/* Cleaned text has no control characters, so only these two need escaping. */
static void print_json_text(FILE *out, const char *text)
{
    _cleanup_free_ char *clean = text_clean(text);
    print_quoted(out, "", clean, "\"\\", '\\');
}

static void print_json_row(FILE *out, const struct table *table, size_t row)
{
    for (size_t column = 0; column < table->columns.count; column++) {
        const struct cell *cell = table_cell(table, row, column);
        fputs(column ? ", " : "{", out);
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

void data_begin(const struct data_writer *writer, const struct table *table)
{
    if (writer->format == FORMAT_JSON) {
        fputc('[', writer->out);
        return;
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        print_csv_text(writer->out, table->columns.items[i]);
        fputc(i + 1 < table->columns.count ? ',' : '\n', writer->out);
    }
}

void data_write_rows(struct data_writer *writer, const struct table *table)
{
    for (size_t row = 0; row < table_rows(table); row++, writer->rows++) {
        if (writer->format == FORMAT_JSON) {
            fputs(writer->rows ? ",\n  " : "\n  ", writer->out);
            print_json_row(writer->out, table, row);
        } else {
            print_csv_row(writer->out, table, row);
        }
    }
}

void data_end(const struct data_writer *writer)
{
    if (writer->format == FORMAT_JSON)
        fputs(writer->rows ? "\n]\n" : "]\n", writer->out);
}
