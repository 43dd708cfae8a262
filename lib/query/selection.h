/*
 * Makes the rows that pass a set of filters visible to SQL, each sample exactly once. While a
 * selection is open, the connection is in one read transaction and has these temporary views:
 *
 *   selected_windows    rows of `windows`: the fewest that tile the period
 *   selected_streams    rows of `streams` that have data there; `kinds` has their enum sum_kind
 *   selected_events     rows of event_sums at the chosen level
 *   selected_fetches    likewise of fetch_sums, with bucket 0
 *   selected_ops        likewise of op_sums
 *   selected_edges      rows of edge_sums whose source passes
 *   selected_ranges     rows of range_sums
 *   selected_counters   rows of counter_sums; only period, host, run and cgroup apply
 *   selected_sightings  rows of `sightings`; only period, host, run, service and image apply
 *
 * They have the columns of their tables. Group by stream_id, and by other ids before joining names.
 * A connection has one selection at a time; report_run() makes its own. Finalize statements before
 * closing it. Temporary tables made while it is open go with it.
 */
#pragma once

#include <sqlite3.h>

#include "lib/query/coverage.h"
#include "lib/query/filters.h"

/* The first four are the `level` of the tables. */
enum detail_level {
    DETAIL_FUNCTION,
    DETAIL_ADDRESS,
    DETAIL_STACK,
    DETAIL_DATA,
    DETAIL_EDGES, /* also takes windows of which only edges and ranges are left */
};

enum sum_kind {
    SUMS_EVENTS = 1 << 0,
    SUMS_FETCHES = 1 << 1,
    SUMS_OPS = 1 << 2,
    SUMS_EDGES = 1 << 3, /* and ranges */
    SUMS_COUNTERS = 1 << 4,
};

struct selection_options {
    unsigned kinds; /* the views that will be read: for losses, notes and why_empty */
    enum detail_level level;
    bool needs_threads; /* pid, thread or node will be read: use the finest tier alone */
    int64_t step_ms;    /* for a time line: prefer windows no longer than this; 0 for any */
    bool every_event;   /* without an event filter, selected_events has all events, not only time */
};

enum {
    STEP_AUTOMATIC = -1 /* a dozen or more to the period */
};

struct selection {
    sqlite3 *db;
    unsigned kinds;
    struct filters filters;
    struct coverage coverage;
};

/* _deinit_(selection_close) struct selection selection = {0}; */
int selection_open(struct selection *selection, sqlite3 *db, const struct filters *filters,
                   const struct selection_options *options);
/* The same, with `coverage` left empty. */
int selection_open_views(struct selection *selection, sqlite3 *db, const struct filters *filters,
                         const struct selection_options *options);
void selection_close(struct selection *selection);

/* After a query gave no rows: sets coverage.why_empty. */
int selection_explain_empty(struct selection *selection);
