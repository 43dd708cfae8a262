/* The rows that describe a run: itself, its missing sources and the builds that it saw. */
#pragma once

#include "daemon/history/dimensions.h"

/* `run_id` is 0 if the run is not in this database yet. */
int run_rows_write(sqlite3 *db, const struct run_description *run, bool ended, int64_t *run_id);

/* Unless `exact`, only new sightings are written, which spares rewriting their pages each window.
 */
int run_rows_write_sightings(sqlite3 *db, struct dimensions *dimensions, const struct batch *batch,
                             int64_t run_id, bool exact);
