/*
 * SQL functions that give the new id for an old one, from a merge's temporary X_map tables. A join
 * would search the map for every row; these keep a bounded part of it in memory.
 *
 *   new_X(id)             for each kind of id; NULL if the map lacks it
 *   new_frames(frames)    for a whole stack
 *   unused_function_id()  counts up from the greatest that there was
 */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "lib/util/cleanup.h"

#define NO_ID (-1)

enum id_kind {
    ID_WINDOW,
    ID_STREAM,
    ID_OWNER,
    ID_BUILD,
    ID_SYMBOL,
    ID_FUNCTION,
    ID_KINDS,
};

struct renumbering;

/* The functions work until the result is destroyed. */
int renumbering_attach(sqlite3 *db, struct renumbering **result);
void renumbering_destroy(struct renumbering *renumbering);
DEFINE_CLEANUP(struct renumbering *, renumbering_destroy)

/* NO_ID if the map lacks it. */
int64_t renumbering_find(struct renumbering *renumbering, enum id_kind kind, int64_t old);
