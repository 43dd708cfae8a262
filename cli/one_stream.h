/* Streams must not be added up, so a view with no room to tell them apart shows just one. */
#pragma once

#include "lib/query/selection.h"

/* Keeps one stream of each kind of samples, an unfiltered one if it can, and notes the rest. */
int selection_keep_one_stream(struct selection *selection);
