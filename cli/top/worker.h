/*
 * Reads the database on a thread of its own, so that the screen never waits for it. A new view
 * interrupts the query that is running. The database is open only while a query runs.
 */
#pragma once

#include "cli/top/trends.h"
#include "lib/util/cleanup.h"

struct worker;

int worker_start(const char *path, const char *const *symbol_dirs, struct worker **worker);
void worker_stop(struct worker *worker);
DEFINE_CLEANUP(struct worker *, worker_stop)

/* A view that follows new data is read again whenever the file has changed. */
void worker_show(struct worker *worker, const struct view *view);

/* Readable when there is something to take. */
int worker_fd(const struct worker *worker);
/* Each is NULL unless there is a new one, for the latest view. */
void worker_take(struct worker *worker, struct snapshot **snapshot, struct trends **trends);
