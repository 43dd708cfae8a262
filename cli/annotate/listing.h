/* An annotation as lines for people: figures on the left, source between the instructions. */
#pragma once

#include "lib/query/table.h"

enum line_kind {
    LINE_HEADING,
    LINE_SOURCE,
    LINE_INSTRUCTION,
};

struct listing_line {
    enum line_kind kind;
    double heat; /* the instruction's largest share of anything, in percent */
    char *text;  /* ready for the terminal */
};

typedef VEC(struct listing_line) line_list;

enum {
    LISTING_HEADING_LINES = 2,
    WARM_PCT = 2,
    HOT_PCT = 10,
};

/* Leaves out the lesser figures if the code would have no room in `width`; 0 is no limit. */
void listing_build(const struct table *annotation, size_t width, line_list *lines);
void line_list_deinit(line_list *lines);
