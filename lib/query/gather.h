/*
 * Evaluates a view of schema/views/20-subjects.sql over a selection and a grouping.
 *
 * SQLite groups by sorting whole rows, which is several times slower than reading them. So the
 * view's sums are added up in a hash table in one pass, and a temporary view of the same name and
 * columns reads them from there. The sums that are understood are
 *
 *   sum(X), total(X)
 *   total(X) FILTER (WHERE bucket = N), or <= N
 *   total(total(X)) OVER stream
 *
 * where X is a column. A column that the report's text never names is left out.
 */
#pragma once

#include "lib/query/grouping.h"
#include "lib/query/halves.h"
#include "lib/util/cleanup.h"

struct gathered;

/*
 * `condition` is NULL, or "AND ..." over the source's row `s`. The temporary view works until the
 * result is destroyed.
 */
int gather(const struct halves *halves, const char *view, struct grouping *grouping,
           const char *report_sql, const char *condition, struct gathered **result);
/* Counts rows that the condition left out towards the stream's all_`column`. */
void gathered_add_to_total(struct gathered *gathered, int64_t stream_id, const char *column,
                           double amount);
void gathered_destroy(struct gathered *gathered);
DEFINE_CLEANUP(struct gathered *, gathered_destroy)
