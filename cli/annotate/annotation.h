/* One build of one function, instruction by instruction: for `annotate` and for `top`. */
#pragma once

#include "lib/query/coverage.h"
#include "lib/query/filters.h"
#include "lib/query/table.h"

struct annotation_request {
    struct filters filters; /* `function` or `symbol_id` says which */
    const char *const *symbol_dirs;
    bool intel_syntax;
};

struct annotation {
    struct table table; /* schema/queries/annotate.sql has its columns */
    struct coverage coverage;
    struct table candidates; /* what the name could mean, after -ENOTUNIQ */
};

/* `annotation` must be zeroed, and deinitialised in any case. */
int annotation_run(sqlite3 *db, const struct annotation_request *request,
                   struct annotation *annotation);
void annotation_deinit(struct annotation *annotation);
