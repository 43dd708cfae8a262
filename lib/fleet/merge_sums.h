/*
 * Writes the sums that a reader gives, with the fleet's ids. Those put the rows in another order,
 * so they are sorted again: appending a row costs a fraction of finding its place.
 */
#pragma once

#include "lib/fleet/renumber.h"
#include "lib/fleet/sum_reader.h"

/* Adds their number to `rows`. */
int merge_sums(sqlite3 *db, struct sum_reader *reader, struct renumbering *renumbering,
               int64_t *rows);
