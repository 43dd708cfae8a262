/* Takes a view of schema/views/20-subjects.sql apart, for gather.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/util/vec.h"

#define EVERY_BUCKET INT64_MAX

/* One distinct sum: an argument, added up over a range of buckets. */
struct measure {
    int argument;
    bool integer; /* sum() and not total() */
    int64_t lowest_bucket;
    int64_t highest_bucket;
};

struct measures {
    VEC(struct measure) sums;
    VEC(char *) arguments; /* columns of the source */
    char *source;          /* the selected_* view */
    char *condition;       /* a WHERE clause */
    /* The view's columns, with measure N as VIEW(position, N), or VIEW_whole(stream_id, N). */
    char *columns;
};

void measures_read(struct measures *measures, const char *view, const char *report_sql);
void measures_deinit(struct measures *measures);
