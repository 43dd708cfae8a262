/* The names by which the reports' formulas know events, and the codes behind them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * The role of an event, whatever it was called, or "". `zen` is 0 for any other CPU, and `type` is
 * PERF_TYPE_RAW for a code of the core PMU.
 */
const char *event_role(int zen, uint32_t type, uint64_t config);

struct role_event {
    const char *role;
    const char *name; /* as perf spells it */
    uint32_t type;
    uint64_t config;
    int first_zen; /* 0: every CPU but a Zen */
    int last_zen;
};

/* The event that plays this role on this CPU, or NULL. */
const struct role_event *role_event(int zen, const char *role);
