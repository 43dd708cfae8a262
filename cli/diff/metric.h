/* What `diff` takes as the cost in each report. */
#pragma once

#include "lib/query/selection.h"

struct metric {
    const char *report;
    enum sum_kind kind;
    const char *unit; /* NULL for the event's name */
    /* SQL over the rows of one function and owner in a window. */
    const char *rows;
    const char *cost;
    const char *samples; /* those that have a part in the cost */
    const char *ranks;   /* the three sums by which the daemon chooses what to fold */
};

/* A usage error for a report that holds no costs. */
int metric_find(const char *report, const struct metric **metric);

/* Without .cold, .part.N, [clone .isra.N] and their like; in a new string. */
char *name_without_suffixes(const char *function);
