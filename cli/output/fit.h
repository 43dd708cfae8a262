/* Decides which columns of a table are shown, and how wide. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    COLUMN_GAP = 2,
    HEADING_LINES = 3,
};

struct grid_column {
    char *heading;  /* may be broken after an underscore */
    size_t natural; /* the width of its widest cell */
    bool is_text;   /* aligned left, and may be shortened */
    int rank;       /* the order in which columns get room: 0 is always shown, negative never */

    size_t width; /* the result; 0 if it is not shown */
};

/* `width` is the terminal's, or 0 for no limit. */
void fit_columns(struct grid_column *columns, size_t count, size_t width);

/* The bytes of the heading that go on its first line. */
size_t heading_break(const char *heading, size_t width);
size_t heading_lines(const char *heading, size_t width);
