/* What every export format is given. */
#pragma once

#include <sqlite3.h>
#include <stdio.h>

#include "lib/query/filters.h"

enum export_weight {
    WEIGHT_SAMPLES,
    WEIGHT_FETCH_LATENCY,
    WEIGHT_LOAD_LATENCY,
    WEIGHT_MISPREDICTS,
};

extern const char *const WEIGHT_NAMES[];

struct export_request {
    sqlite3 *db;
    struct filters filters;
    enum export_weight weight;
    const char *recorded_with; /* which stream's filter, where there are several; or NULL */
    bool by_host;              /* each stack begins with its host */
    const char *const *symbol_dirs;
};

/* `out` is in memory, so nothing reaches a file unless they succeed. Remarks go to stderr. */
int export_folded(const struct export_request *request, FILE *out);
int export_pprof(const struct export_request *request, FILE *out);
int export_flamegraph(const struct export_request *request, FILE *out);
int export_bolt(const struct export_request *request, FILE *out);
int export_llvm(const struct export_request *request, FILE *out);
