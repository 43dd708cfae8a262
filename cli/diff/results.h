/* A finished diff as rows, as sentences, and as the answer of a gate. */
#pragma once

#include <stdio.h>

#include "cli/diff/diff.h"

enum {
    EXIT_REGRESSION = 3,
    EXIT_TOO_LITTLE_DATA = 4,
};

struct gate {
    double limit;     /* the relative rise that is allowed */
    double min_share; /* smaller items are ignored */
};

/* Changes first, the largest on top, and then what is within noise. */
void diff_tabulate(const struct diff *diff, struct table *table);
/* `sort` is COLUMN, COLUMN:asc or COLUMN:desc. */
int diff_sort(struct table *table, const char *sort);

void diff_summarise(FILE *out, const struct diff *diff);
/* Says why, and returns the exit status. */
int diff_gate(FILE *out, const struct diff *diff, const struct gate *gate);

/* Of the cost that the side had in all. */
double item_share(const struct diff *diff, const struct item *item, enum side side);
/* What rates are multiplied by to be in the unit that is shown. */
double diff_scale(const struct diff *diff);
