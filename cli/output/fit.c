#include "cli/output/fit.h"

#include <string.h>
#include <sys/param.h>

#include "cli/output/cells.h"

enum {
    /* Names are not cut below this to make room for another number. */
    READABLE_WIDTH = 24,
    /* Except for less important ones, such as an image's. */
    READABLE_SIDE_WIDTH = 14,
    READABLE_STACK_WIDTH = 60,
    LEAST_WIDTH = 6,
};

size_t heading_break(const char *heading, size_t width)
{
    if (display_width(heading) <= width)
        return strlen(heading);
    size_t end = strcspn(heading, "_");
    for (size_t i = end; heading[i] && i <= width; i++)
        if (heading[i] == '_')
            end = i;
    return end;
}

size_t heading_lines(const char *heading, size_t width)
{
    size_t end = heading_break(heading, width);
    if (heading[end] && end > width)
        return HEADING_LINES + 1;
    if (!heading[end])
        return display_width(heading) <= width ? 1 : HEADING_LINES + 1;
    return 1 + heading_lines(heading + end + 1, width);
}

static size_t stacked_width(const struct grid_column *column, size_t text_limit)
{
    size_t width = MAX(1, column->is_text ? MIN(column->natural, text_limit) : column->natural);
    while (heading_lines(column->heading, width) > HEADING_LINES)
        width++;
    return width;
}

static size_t full_width(const struct grid_column *column)
{
    return MAX(1, MAX(column->natural, display_width(column->heading)));
}

static size_t total_width(const struct grid_column *columns, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        if (columns[i].width)
            total += columns[i].width + (total ? COLUMN_GAP : 0);
    return total;
}

static size_t readable_width(const struct grid_column *column)
{
    if (strcmp(column->heading, "stack") == 0)
        return stacked_width(column, READABLE_STACK_WIDTH);
    bool side = strstr(column->heading, "image");
    return stacked_width(column, side ? READABLE_SIDE_WIDTH : READABLE_WIDTH);
}

/* Lets columns in by rank, until the next has no room. */
static void admit(struct grid_column *columns, size_t count, size_t width)
{
    int last_rank = 0;
    for (size_t i = 0; i < count; i++) {
        columns[i].width = columns[i].rank == 0 ? readable_width(&columns[i]) : 0;
        last_rank = MAX(last_rank, columns[i].rank);
    }
    for (int rank = 1; rank <= last_rank; rank++) {
        for (size_t i = 0; i < count; i++) {
            if (columns[i].rank != rank)
                continue;
            columns[i].width = readable_width(&columns[i]);
            if (total_width(columns, count) > width) {
                columns[i].width = 0;
                return;
            }
        }
    }
}

/* Takes one place from the widest text column that can spare it. */
static bool narrow(struct grid_column *columns, size_t count)
{
    struct grid_column *widest = NULL;
    for (struct grid_column *column = columns; column < columns + count; column++)
        if (column->is_text && column->width > stacked_width(column, LEAST_WIDTH) &&
            (!widest || column->width > widest->width))
            widest = column;
    if (widest)
        widest->width--;
    return widest;
}

/* Gives one place to the narrowest column that is cutting its text short. */
static bool widen(struct grid_column *columns, size_t count)
{
    struct grid_column *narrowest = NULL;
    for (struct grid_column *column = columns; column < columns + count; column++)
        if (column->width && column->width < column->natural &&
            (!narrowest || column->width < narrowest->width))
            narrowest = column;
    if (narrowest)
        narrowest->width++;
    return narrowest;
}

void fit_columns(struct grid_column *columns, size_t count, size_t width)
{
    for (size_t i = 0; i < count; i++)
        columns[i].width = columns[i].rank < 0 ? 0 : full_width(&columns[i]);
    if (!width || total_width(columns, count) <= width)
        return;
    admit(columns, count, width);
    while (total_width(columns, count) > width && narrow(columns, count))
        continue;
    while (total_width(columns, count) < width && widen(columns, count))
        continue;

    /* What is left may be enough to put every heading on one line. */
    size_t total = total_width(columns, count);
    for (size_t i = 0; i < count; i++)
        if (columns[i].width && !columns[i].is_text)
            total += full_width(&columns[i]) - columns[i].width;
    for (size_t i = 0; i < count && total <= width; i++)
        if (columns[i].width && !columns[i].is_text)
            columns[i].width = full_width(&columns[i]);
}
