/*
 * Finds the functions that lead a report, so that the others' rows need not be summed. A busy
 * host's hour has 50,000 functions and a screen shows 20, and SQLite's cost is by the column.
 */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "lib/query/gather.h"

struct leaders_request {
    const char *view;  /* of schema/views/20-subjects.sql */
    const char *total; /* its all_X column; a function's rank is its share of that */
    int64_t stream_id; /* 0 for every stream */
    int64_t count;
    bool other_views; /* will be read for the same functions */
};

struct leaders {
    const char *condition; /* for gather(); NULL if every function has to be read */
    char *measure;         /* X */
    struct hashmap rest;   /* X of the functions that are left out, for each stream */
};

/* Keeps at least the first `count` functions of each stream, and those that tie with them. */
int leaders_find(const struct halves *halves, const struct leaders_request *request,
                 struct leaders *leaders);
/* Makes the view's all_X whole again, after it was gathered under the condition. */
void leaders_add_rest(const struct leaders *leaders, struct gathered *gathered);
void leaders_deinit(struct leaders *leaders);
