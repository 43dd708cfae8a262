/*
 * Keeps the database within its age and size, in short transactions. The size limit always holds
 * when it returns; of windows that are merely too old it may leave some for the next call.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#include "daemon/aggregate/history.h"

/* Not counting free pages or the WAL. */
int expiry_used_bytes(sqlite3 *db, int64_t *bytes);

/* Leaves room for a batch of `batch_bytes`. With `thorough` it looks for unused names too. */
int expiry_run(sqlite3 *db, const struct history_policy *history, int64_t batch_bytes,
               bool thorough);
