/* Picks windows that tile a period, so that each sample in it is in exactly one of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct window {
    int64_t id;
    int64_t run_id;
    int64_t first_seq;
    int64_t last_seq;
    int64_t start_ms;
    int64_t end_ms;
    bool chosen;
};

struct period {
    int64_t since_ms;
    int64_t until_ms;
    int64_t step_ms;    /* longer windows are split where their parts are left */
    bool whole_windows; /* leave out a window that sticks out */
};

/*
 * Sets `chosen` on the fewest windows. One that sticks out of the period is taken only if finer
 * ones no longer hold all of its share. `windows` is ordered by run and first_seq, coarsest first.
 */
void cover_period(struct window *windows, size_t count, const struct period *period);
