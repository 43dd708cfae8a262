/* Reads two sides into one list of items, matched by name. */
#pragma once

#include "cli/diff/comparison.h"
#include "cli/diff/folds.h"
#include "cli/diff/metric.h"
#include "lib/query/table.h"
#include "lib/util/hashmap.h"

enum {
    MAX_NAMES = 6
};

enum divisor {
    PER_SECOND,
    PER_RUN,
    PER_TOTAL,
    PER_COUNTER,
};

struct diff_side {
    const char *text; /* as it was typed */
    const char *db_path;
    struct filters filters;
    bool is_build;

    struct coverage coverage;
    char *event; /* of the stream that was read; NULL if the side has no data */
    char *stream_filter;
    double all_costs; /* also of the functions that --function leaves out */
};

struct item_number {
    struct digest key;
    size_t number;
};

/* With --by host, one host, which is compared with itself. Otherwise all of them. */
struct population {
    char *host; /* or NULL */
    struct exposure exposure[SIDES];
    double folded[SIDES]; /* the ceilings of its [other] rows that have lost their image too */
};

struct population_entry {
    struct digest key;
    struct population *population;
};

struct diff {
    const struct metric *metric;
    unsigned keys; /* BY_HOST, BY_SERVICE, BY_IMAGE and BY_FUNCTION */
    enum divisor divisor;
    const char *counter;  /* with PER_COUNTER */
    const char *function; /* glob; applied here, so that [other] is still seen */
    struct diff_side sides[SIDES];

    struct table names; /* row N names item N */
    VEC(struct item) items;
    struct hashmap numbers;     /* struct item_number */
    struct hashmap populations; /* struct population_entry */
    struct folds folds;
    struct comparison comparison;
    char **causes[SIDES]; /* for `why`: of each item */
};

/* A database, FROM..TO or build:ID, on top of the shared filters. */
int diff_side_parse(struct diff_side *side, const char *text, const char *db_path,
                    const struct filters *shared);

/* -ENODATA if a side has nothing to compare. */
int diff_run(struct diff *diff);
void diff_deinit(struct diff *diff);

/* For the readers. `names` has a text, or NULL, for each column of diff->names, of which
 * the host is the first. */
struct digest diff_key(const struct diff *diff, const char *const *names);
size_t diff_item(struct diff *diff, const char *const *names);
struct population *diff_population(struct diff *diff, const char *host);
void diff_expose(struct diff *diff, enum side side, struct population *population, int slice,
                 double amount);
void cost_add(struct cost *cost, int slice, double sum, double variance, int64_t samples);

struct side_window {
    int64_t id;
    int slice;
    double part; /* of the window that belongs to the side */
    struct population *population;
};

typedef VEC(struct side_window) window_list;

/* Lists the windows in which a stream ran, and adds up the side's exposure. */
int read_windows(struct diff *diff, enum side side, sqlite3 *db, int64_t stream_id,
                 window_list *windows);
int read_samples(struct diff *diff, enum side side, sqlite3 *db, const window_list *windows);
int read_causes(struct diff *diff, enum side side, sqlite3 *db);
int read_counters(struct diff *diff, enum side side, sqlite3 *db, const window_list *windows);
int read_topdown(struct diff *diff, enum side side, sqlite3 *db);
