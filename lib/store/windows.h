/* Removes a window or parts of it, inside the caller's transaction. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

/* Values of windows.kept. */
enum window_kept {
    KEPT_BRANCHES,
    KEPT_FUNCTIONS,
    KEPT_EVERYTHING,
};

int windows_delete(sqlite3 *db, int64_t window_id);
/* Keeps less than everything. Edges and ranges stay for builds seen since `running_since_ms`. */
int windows_thin(sqlite3 *db, int64_t window_id, enum window_kept kept, int64_t running_since_ms);
