/* A stack is stored as a JSON array of function ids. printf() would be most of the time to write
 * it. */
#pragma once

#include <stdint.h>

enum {
    STACK_FRAME_TEXT = 21 /* bytes at most, with the comma */
};

/* Returns the new end. */
static inline char *stack_put_id(char *end, uint64_t id)
{
    int digits = 1;
    for (uint64_t rest = id; rest >= 10; rest /= 10)
        digits++;
    for (int i = digits; i--; id /= 10)
        end[i] = (char)('0' + id % 10);
    return end + digits;
}
