/*
 * A daemon that is killed takes its open minute and hour with it. The finer windows that it had
 * written hold the same samples, so the next daemon sums those into the missing windows. Totals are
 * exact; only names that the finer windows had already folded stay folded.
 */
#pragma once

#include <sqlite3.h>

/* One transaction. */
int recovery_close_dead_runs(sqlite3 *db, const char *own_uid);
