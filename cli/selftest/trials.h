/* Records the workloads with one source at a time, and lets the ordinary reports judge them. */
#pragma once

#include "cli/selftest/workloads.h"
#include "lib/query/table.h"

struct trials {
    const struct host *host;
    const char *db_path;
    int64_t duration_ms;
    double interrupted_anyway; /* as in workload_times, without sampling */

    struct table outcomes; /* source, check, result, detail */
    int passed;
    int failed;
    int not_tested;
};

/* Adds to the outcomes. It fails only if nothing can be tried, or if the user interrupts it. */
int trials_run(struct trials *trials, const struct source_list *sources);
