/*
 * Cost is treated as proportional to the rate. Where part of it is fixed, repeating the step still
 * settles at the scale whose whole cost meets the target.
 */
#include "daemon/service/governor.h"

#include <math.h>

/* The target is under the budget by more than a change that is too small to make. */
static const double TARGET = 0.85;
static const double SMALLEST_CHANGE = 0.1;
static const double NEWEST_WEIGHT = 0.25;

static double smooth(double average, double newest)
{
    return average + NEWEST_WEIGHT * (newest - average);
}

static double affordable(double budget, double demand)
{
    return demand > TARGET * budget ? TARGET * budget / demand : 1;
}

bool governor_update(struct governor *governor, struct cost measured, struct cost budget)
{
    struct cost *demand = &governor->demand;
    /* Interrupts slow other programs, so a rise counts at once. */
    double sampling = measured.sampling / governor->scale;
    demand->sampling = fmax(sampling, smooth(demand->sampling, sampling));
    /* The daemon's work comes in lumps: a roll-up, a large symbol table. */
    demand->daemon = smooth(demand->daemon, measured.daemon / governor->scale);

    double scale = fmax(GOVERNOR_MIN_SCALE, fmin(affordable(budget.sampling, demand->sampling),
                                                 affordable(budget.daemon, demand->daemon)));
    bool small = fabs(scale / governor->scale - 1) < SMALLEST_CHANGE;
    if (scale == governor->scale || (small && scale < 1))
        return false;
    governor->scale = scale;
    return true;
}
