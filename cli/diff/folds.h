/*
 * Bounds what each function may have lost to [other].
 *
 * The daemon folds the groups with the smallest shares of a window. So in a window that lacks it, a
 * function had at most the cost of the [other] rows that could hold it, and for each of its owners
 * at most the share of the smallest group that was kept.
 */
#pragma once

#include <sys/types.h>

#include "cli/diff/comparison.h"
#include "lib/util/vec.h"

struct diff;
struct population;

enum {
    FOLD_RANKS = 3
};

/* One function and owner in one window. */
struct fold_group {
    ssize_t item; /* or -1 */
    double cost;
    double ranks[FOLD_RANKS];
};

struct fold_state {
    ssize_t fold;   /* the item that this one would be folded into; or -1 */
    double ceiling; /* for an [other]: the most that it hides of one function, this window */
    double ceilings[SIDES]; /* their sum over all windows */
    unsigned window;        /* the last that had this item */
};

struct folds {
    VEC(struct fold_group) groups;
    VEC(struct fold_state) states; /* of each item */
    unsigned window;
};

static inline void folds_add_group(struct folds *folds, const struct fold_group *group)
{
    vec_push(&folds->groups, *group);
}

void folds_end_window(struct diff *diff, enum side side, struct population *population);
/* After both sides: completes each cost's `hidden`. */
void folds_finish(struct diff *diff);
void folds_deinit(struct folds *folds);
