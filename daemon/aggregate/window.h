/* Everything that is summed for one window of one tier. */
#pragma once

#include "daemon/aggregate/aggregator.h"
#include "daemon/aggregate/sum_table.h"

/* The tables of a kind of sample are at its first table plus the level. */
enum {
    TABLE_EVENT = 0,
    TABLE_FETCH = TABLE_EVENT + LEVEL_STACK + 1,
    TABLE_OP = TABLE_FETCH + LEVEL_STACK + 1,
    TABLE_EDGE = TABLE_OP + LEVEL_DATA + 1,
    TABLE_RANGE,
    TABLE_COUNT,
};

struct tally {
    struct tally_key {
        const char *cause;
        uint32_t stream;
        uint32_t kind;
    } key;
    uint64_t value;
};

struct stream_sums {
    uint64_t added;
    uint64_t without_details;
    struct counter_delta counter;
};

struct window {
    enum tier tier;
    int64_t first_seq;
    int64_t last_seq;
    int64_t start_ms;
    int64_t end_ms;
    int64_t duration_ms;
    struct sum_table tables[TABLE_COUNT];
    struct hashmap tallies;
    VEC(struct stream_sums) streams; /* by stream number */
    uint64_t added;
};

/* `history` may be NULL, for no limits. */
struct window *window_create(const struct catalog *catalog, enum tier tier,
                             const struct history_policy *history);
void window_destroy(struct window *window);

void counter_delta_add(struct counter_delta *sum, const struct counter_delta *more);
struct stream_sums *window_stream(struct window *window, uint16_t stream);
void window_tally(struct window *window, const struct tally_key *key, uint64_t amount);

/* Takes in a later window's time, tallies and counts, but none of its rows. */
void window_extend(struct window *window, const struct window *part);
/* Takes in its rows, with or without the function level. */
void window_add_rows(struct window *window, const struct window *part, bool with_functions);
/* Folds it to the size at which it is written. */
void window_fold(struct window *window, const struct history_policy *history);
struct window *window_folded_copy(const struct window *window,
                                  const struct history_policy *history);
