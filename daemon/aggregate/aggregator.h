/*
 * Sums located samples per window, and hands closed windows to a thread that writes them. No call
 * here waits for the database, except aggregator_wait() and aggregator_finish(). All calls come
 * from one thread.
 */
#pragma once

#include "daemon/aggregate/catalog.h"
#include "daemon/aggregate/history.h"
#include "daemon/aggregate/located.h"
#include "lib/store/run.h"
#include "lib/util/cleanup.h"

struct aggregator;

/* Both clocks at one moment. */
struct instant {
    int64_t wall_ms;
    int64_t monotonic_ms;
};

struct aggregator_options {
    const char *db_path;
    const struct run_info *run;
    struct instant start;
    /* The daemon's tiers, budgets and expiry. With NULL there is one tier and nothing is folded. */
    const struct history_policy *history;
    /* One transaction for the whole run: unless it finishes, the database stays as it was. */
    bool atomic;
};

/* Opens or creates the database. Nothing of the run is written before its first window. */
int aggregator_create(const struct aggregator_options *options, struct catalog *catalog,
                      struct aggregator **out);
/* Drops whatever has not been written. */
void aggregator_destroy(struct aggregator *aggregator);
DEFINE_CLEANUP(struct aggregator *, aggregator_destroy)

/* The number for samples, tallies and counts of this stream; equal streams get the same one. */
uint16_t aggregator_stream(struct aggregator *aggregator, const struct stream_info *info);
void aggregator_missing_source(struct aggregator *aggregator, const char *source,
                               const char *reason);
/* For an import, which knows its recording's digest or host only at the end. Atomic runs only. */
void aggregator_set_run(struct aggregator *aggregator, const struct run_info *run);
void aggregator_set_history(struct aggregator *aggregator, const struct history_policy *history);

/*
 * Whether the next aggregator_add() will keep more than the sample's function and owner. On a large
 * host the daemon keeps details of a random part of the samples, so the rest need not be located.
 */
bool aggregator_wants_details(const struct aggregator *aggregator);
/* Counts the sample as taken and stored. */
void aggregator_add(struct aggregator *aggregator, const struct located_sample *located);

enum tally_kind {
    TALLY_FILTERED, /* samples; they also count as taken */
    TALLY_LOST,     /* likewise */
    TALLY_DROPPED,  /* branch records and ranges */
    TALLY_NOTE,     /* any other sum */
};

enum {
    STREAM_OF_RUN = 0
};

/* `cause` is a string literal, such as "ring_full". */
void aggregator_tally(struct aggregator *aggregator, uint16_t stream, enum tally_kind kind,
                      const char *cause, uint64_t amount);

/* The increase since the last reading. */
struct counter_delta {
    uint64_t count;
    double scaled;
    uint64_t enabled_ns;
    uint64_t running_ns;
};

void aggregator_count(struct aggregator *aggregator, uint16_t stream,
                      const struct counter_delta *delta);

/*
 * Closes the open window, and the minute, hour and day if `now` is at or past their end. While the
 * previous window is still unwritten it returns false, and the open one just grows longer.
 */
bool aggregator_close_window(struct aggregator *aggregator, struct instant now);
/* Waits until every closed window is written; fails if the database refuses. */
int aggregator_wait(struct aggregator *aggregator);
/* Closes and writes all that is open, and ends the run. -EEXIST: a run with this uid is there. */
int aggregator_finish(struct aggregator *aggregator, struct instant now);

struct write_health {
    char blocked[512];        /* why windows cannot be written, with the remedy; "" if they can */
    int64_t blocked_since_ms; /* wall clock */
    int64_t written_until_ms; /* end of the last window that was committed */
    int64_t run_id;           /* in the database; 0 before the first window */
};

void aggregator_health(struct aggregator *aggregator, struct write_health *health);
