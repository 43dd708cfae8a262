/* What each report reads, and what may be asked of it. */
#pragma once

#include "lib/query/grouping.h"
#include "lib/query/report.h"

enum {
    MAX_SUMMED_VIEWS = 4,
    MAX_HELPER_VIEWS = 2,
};

struct report_kind {
    const char *name;
    const char *view;
    const char *summed[MAX_SUMMED_VIEWS]; /* views in 20-subjects.sql; none if it sums by itself */
    const char *helpers[MAX_HELPER_VIEWS];
    unsigned kinds;    /* enum sum_kind */
    unsigned filters;  /* enum filter_group */
    unsigned keys;     /* enum group_key: those that --by may name */
    unsigned own_keys; /* those that its rows have without --by */
    enum detail_level level;
    const char *sort;      /* the column that its own order follows; NULL if none */
    const char *ranked_by; /* the denominator of that column, if it is a share of summed[0] */
    size_t name_columns;   /* besides those of --by */
    const char *priority;
};

/* Checks the request, and gives the keys that its subjects have. */
int report_kind_for(const struct report_request *request, const struct report_kind **kind,
                    unsigned *keys);
