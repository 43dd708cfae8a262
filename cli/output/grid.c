#include "cli/output/formats.h"

#include <sys/param.h>

#include "cli/output/cells.h"
#include "cli/output/fit.h"
#include "cli/output/terminal.h"
#include "lib/query/compose.h"
#include "lib/util/cleanup.h"
#include "lib/util/text.h"

enum {
    NOT_IN_GRID = -1,
    ESSENTIAL_COLUMNS = 2, /* of a report's priority; names are shortened to make room for them */
    FIRST_UNLISTED_RANK = 100,
};

/* Columns of a report that are sentences, and go on lines of their own below the row. */
static const struct {
    const char *column;
    const char *lead;
} SENTENCES[] = {
    {"evidence", "    evidence:  "},
    {"next_step", "    next step: "},
};

struct grid {
    FILE *out;
    const struct table *table;
    const struct grid_style *style;
    struct terminal terminal;
    struct grid_column *columns;
    size_t owed_spaces; /* not printed yet, so that no line ends in spaces */
};

static char *shown(const struct grid *grid, size_t row, size_t column)
{
    const struct cell *cell = table_cell(grid->table, row, column);
    if (!grid->style->priority && cell->type == CELL_TEXT)
        return display_text(cell->text);
    return cell_display(cell, grid->table->columns.items[column]);
}

static bool is_uniform(const struct table *table, const char *column)
{
    const char *first = composed(table_text(table, 0, column));
    for (size_t row = 1; row < table_rows(table); row++)
        if (!text_equal(first, composed(table_text(table, row, column))))
            return false;
    return true;
}

static int place_in_list(const char *list, const char *name)
{
    for (int place = 1; *list; place++) {
        size_t length = strcspn(list, ",");
        if (length == strlen(name) && strncmp(list, name, length) == 0)
            return place;
        list += length + (list[length] == ',');
    }
    return 0;
}

static int rank_of(const struct grid *grid, size_t column)
{
    const struct grid_style *style = grid->style;
    const char *name = grid->table->columns.items[column];
    if (!style->priority || (style->sorted_by && text_equal(name, style->sorted_by)))
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(SENTENCES); i++)
        if (text_equal(name, SENTENCES[i].column))
            return NOT_IN_GRID;
    /* The evidence says these. */
    if (place_in_list("fetch_samples,op_samples,missing", name))
        return NOT_IN_GRID;
    /* These tell rows of different streams apart, and are noise where there is only one. */
    if (place_in_list("filter,source,share_of,event,scope_name,unit", name) &&
        !is_uniform(grid->table, name))
        return 0;
    if (place_in_list("filter,source,share_of,scope_name,unit", name) &&
        (column >= style->name_columns || !table_text(grid->table, 0, name)))
        return NOT_IN_GRID;
    bool addressed = table_column(grid->table, "address") >= 0;
    bool is_name = column < style->name_columns &&
                   !(addressed && place_in_list("offset,to_offset,build_id", name));
    int place = place_in_list(style->priority, name);
    if ((is_name || place) && !grid->columns[column].natural)
        return FIRST_UNLISTED_RANK - 1;
    if (is_name || (place && place <= ESSENTIAL_COLUMNS))
        return 0;
    return place ? place : FIRST_UNLISTED_RANK + (int)column;
}

static void measure(struct grid *grid, size_t index)
{
    struct grid_column *column = &grid->columns[index];
    column->heading = display_text(grid->table->columns.items[index]);
    for (size_t row = 0; row < table_rows(grid->table); row++) {
        enum cell_type type = table_cell(grid->table, row, index)->type;
        _cleanup_free_ char *text = shown(grid, row, index);
        if (type != CELL_NULL)
            column->natural = MAX(column->natural, display_width(text));
        column->is_text |= type == CELL_TEXT;
    }
    /* Half a date is no use. */
    column->is_text &= !column_holds_times(column->heading);
    column->rank = rank_of(grid, index);
}

static void print_field(struct grid *grid, const struct grid_column *column, const char *text,
                        const char *colour)
{
    _cleanup_free_ char *fitted = display_shorten(text, column->width);
    size_t padding = column->width - display_width(fitted);
    grid->owed_spaces += column->is_text ? 0 : padding;
    if (*fitted) {
        fprintf(grid->out, "%*s%s%s%s", (int)grid->owed_spaces, "", colour, fitted,
                *colour ? grid->terminal.plain : "");
        grid->owed_spaces = 0;
    }
    grid->owed_spaces += (column->is_text ? padding : 0) + COLUMN_GAP;
}

static void end_line(struct grid *grid)
{
    fputc('\n', grid->out);
    grid->owed_spaces = 0;
}

/* The part of a heading that goes `above` lines over the last one. */
static char *heading_part(const struct grid_column *column, size_t above)
{
    const char *rest = column->heading;
    size_t lines = heading_lines(rest, column->width);
    if (above >= lines)
        return xstrdup("");
    for (; lines > above + 1; lines--)
        rest += heading_break(rest, column->width) + 1;
    return xstrndup(rest, heading_break(rest, column->width));
}

static void print_headings(struct grid *grid)
{
    const struct grid_column *end = grid->columns + grid->table->columns.count;
    size_t lines = 1;
    for (const struct grid_column *column = grid->columns; column < end; column++)
        if (column->width)
            lines = MAX(lines, heading_lines(column->heading, column->width));
    while (lines--) {
        for (const struct grid_column *column = grid->columns; column < end; column++) {
            _cleanup_free_ char *part = column->width ? heading_part(column, lines) : NULL;
            if (part)
                print_field(grid, column, part, grid->terminal.bold);
        }
        end_line(grid);
    }
}

static void print_row(struct grid *grid, size_t row)
{
    for (size_t i = 0; i < grid->table->columns.count; i++) {
        if (!grid->columns[i].width)
            continue;
        _cleanup_free_ char *text = shown(grid, row, i);
        bool sorted = text_equal(composed(grid->style->sorted_by), grid->table->columns.items[i]);
        bool absent = table_cell(grid->table, row, i)->type == CELL_NULL;
        print_field(grid, &grid->columns[i], text,
                    absent   ? grid->terminal.dim
                    : sorted ? grid->terminal.accent
                             : "");
    }
    end_line(grid);
    for (size_t i = 0; i < ARRAY_SIZE(SENTENCES) && grid->style->priority; i++) {
        const char *sentence = table_text(grid->table, row, SENTENCES[i].column);
        /* Without stall data every row would say the same; the notes say it once. */
        if (!sentence || !table_text(grid->table, row, "evidence"))
            continue;
        fputs(grid->terminal.dim, grid->out);
        print_wrapped(grid->out, grid->terminal.width, SENTENCES[i].lead, sentence);
        fputs(grid->terminal.plain, grid->out);
    }
}

char *print_grid(FILE *out, const struct table *table, const struct grid_style *style)
{
    size_t count = table->columns.count;
    _cleanup_free_ struct grid_column *columns = xcalloc(count, sizeof(*columns));
    struct grid grid = {out, table, style, terminal_of(out), columns};
    for (size_t i = 0; i < count; i++)
        measure(&grid, i);
    fit_columns(columns, count, grid.terminal.width);
    print_headings(&grid);
    for (size_t row = 0; row < table_rows(table); row++)
        print_row(&grid, row);

    char *hidden = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!columns[i].width && columns[i].rank != NOT_IN_GRID)
            compose(&hidden, "%s%s", hidden ? ", " : "", columns[i].heading);
        free(columns[i].heading);
    }
    return hidden;
}
