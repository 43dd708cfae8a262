/* A profile has one event under one filter, because different ones cannot be added. */
#pragma once

#include "cli/export/export.h"
#include "lib/query/selection.h"

/* Picks the stream to export among those that have rows in `view`. -ENODATA if none has. */
int export_choose_stream(const struct export_request *request, struct selection *selection,
                         const char *view, int64_t *stream_id);
