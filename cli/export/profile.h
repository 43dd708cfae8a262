/*
 * Call stacks with their values, for the formats that show stacks. Each function's values add up to
 * what `report` shows for it: what the stored stacks do not account for, because the daemon folded
 * them or a sample had none, gets a stack whose callers are [cut].
 */
#pragma once

#include "cli/export/export.h"
#include "lib/query/coverage.h"
#include "lib/query/table.h"
#include "lib/util/hashmap.h"

enum profile_value {
    VALUE_RAW,      /* as sampled */
    VALUE_WEIGHTED, /* corrected for rate and coverage, and scaled to the same total */
    VALUE_CPU_NS,
    VALUE_COUNT,
};

struct profile_stack {
    size_t first_frame; /* in profile.frames, root first */
    uint32_t depth;
    uint32_t owner; /* row of profile.owners */
    int64_t values[VALUE_COUNT];
};

struct profile {
    struct coverage coverage;
    char *event;
    /* image, function, label, mangled, start, kernel, build (a number), build_id, path */
    struct table functions;
    struct table owners;  /* host, service, comm; "" where not known */
    VEC(uint32_t) frames; /* rows of `functions` */
    VEC(struct profile_stack) stacks;
    int64_t totals[VALUE_COUNT];
};

/* Also says on stderr what it covers. */
int profile_load(struct profile *profile, const struct export_request *request);
void profile_deinit(struct profile *profile);
