/* Reads the sums of a merge's source on a thread of its own, a bounded way ahead of the writing. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/util/cleanup.h"
#include "lib/util/vec.h"

struct sum_source {
    const char *table;
    /* A letter for each column of the key: window, level, stream, function, owner, detail; or -. */
    const char *keys;
};

/* Rows of one table. Where it can, a chunk ends with a window's level, so that it sorts by itself.
 */
struct sum_chunk {
    const struct sum_source *source;
    size_t count;
    size_t key_columns;
    size_t measure_columns;
    VEC(int64_t) keys;
    /* For each row: a bit for each measure that is real, and then the measures. */
    VEC(union sum_cell {
        int64_t integer;
        double real;
    }) cells;
    uint64_t used; /* a bit for each measure that is not 0 in every row */
    struct sum_chunk *next;
};

void sum_chunk_destroy(struct sum_chunk *chunk);
DEFINE_CLEANUP(struct sum_chunk *, sum_chunk_destroy)

struct sum_reader;

/* Until it is destroyed, `db` is the reader's. `windows` is the JSON array of their ids. */
int sum_reader_create(sqlite3 *db, const char *windows, struct sum_reader **out);
void sum_reader_destroy(struct sum_reader *reader);
DEFINE_CLEANUP(struct sum_reader *, sum_reader_destroy)

/* 1 for a chunk, 0 at the end. */
int sum_reader_next(struct sum_reader *reader, struct sum_chunk **chunk);
