/* Says what a selection covers, and how that differs from what was asked. */
#pragma once

#include "lib/query/selection.h"

/* The least `windows.kept` at which a window still has a level. */
static inline int kept_for_level(enum detail_level level)
{
    return level == DETAIL_EDGES ? 0 : level == DETAIL_FUNCTION ? 1 : 2;
}

/* Fills in selection->coverage. */
int explain_selection(struct selection *selection, const struct selection_options *options);
