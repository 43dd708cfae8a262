/* Where symbols lie: sorts them, and leaves one for each address. */
#pragma once

#include "lib/symbols/builder.h"

#define RETURN_IF_DIFFERENT(a, b)      \
    do {                               \
        if ((a) != (b))                \
            return (a) < (b) ? -1 : 1; \
    } while (0)

/* By address; of aliases, the one that a programmer would write comes first. */
int places_compare(const void *left, const void *right);
/* Leaves each list sorted and free of overlaps. */
void places_settle(raw_symbols lists[SYMBOL_KINDS]);
