#pragma once

#include <stdint.h>

/* Good enough to pick samples, and quick enough to do it for each. `state` may start as anything.
 */
static inline uint32_t quick_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 32;
}
