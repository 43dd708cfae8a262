/*
 * Reads every other window of a large selection through a second connection, on a second thread.
 * Decoding rows is nearly all that a report costs, and SQLite does it on one CPU.
 */
#pragma once

#include "lib/query/selection.h"

enum {
    HALVES = 2
};

struct halves {
    sqlite3 *db[HALVES]; /* the caller's, and ours or NULL */
    int count;           /* of those that have a part of the windows */
    int64_t data_version;
    struct selection second;
};

/* Before the selection opens, so that a commit between the two snapshots can be noticed. */
void halves_init(struct halves *halves, sqlite3 *db, bool wanted);
void halves_deinit(struct halves *halves);

/* Until halves_join(), the caller's selected_* views may have only a part of their windows. */
int halves_split(struct halves *halves, const struct selection *selection,
                 const struct selection_options *options);
int halves_join(struct halves *halves);

/*
 * Runs the script on each connection, at the same time. In it, the aggregate function `name` passes
 * each row to `step`, with that connection's item of `data` as the user data.
 */
int halves_aggregate(const struct halves *halves, const char *name,
                     void (*step)(sqlite3_context *, int, sqlite3_value **), void *const *data,
                     const char *script);
/* Gives the second connection a copy of the caller's temporary table of ids. */
int halves_share_ids(const struct halves *halves, const char *table);
