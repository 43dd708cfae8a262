/*
 * The open window of each tier. A coarse window is not made from the folded rows of finer ones, or
 * a function that is small each minute but large over an hour would lose its name. Samples go
 * straight into the finest window, the minute's functions and the hour; the minute's details come
 * from the finest windows and the day from the hours, each before they are folded for writing.
 */
#pragma once

#include "daemon/aggregate/window.h"

struct tiers {
    struct catalog *catalog;
    const struct history_policy *history; /* NULL: only the finest tier, never folded */
    struct window *open[TIER_COUNT];
    struct instant opened;
    int64_t last_seq;
    VEC(uint32_t) stack;
};

void tiers_init(struct tiers *tiers, struct catalog *catalog, const struct history_policy *history,
                struct instant start);
void tiers_deinit(struct tiers *tiers);

void tiers_add(struct tiers *tiers, const struct located_sample *located);
/* Gives the finest window its end. Returns whether the clock stepped while it was open. */
bool tiers_end_finest(struct tiers *tiers, struct instant now);
/* Then hands over each window that is due, or all; `closed` has NULL for the others. */
void tiers_close(struct tiers *tiers, bool all, struct window *closed[TIER_COUNT]);
void tiers_mark(const struct tiers *tiers);
