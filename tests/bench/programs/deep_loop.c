/* deep_loop MILLIONS: that many multiplies under a 16-frame stack. Prints the seconds they took. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/util/clock.h"

enum {
    DEPTH = 14 /* with main and its caller, 16 frames */
};

static volatile uint64_t sink;

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static void descend(int depth, int64_t count)
{
    volatile char locals[48] = {1};
    uint64_t value = sink | 3;
    if (depth > 1)
        descend(depth - 1, count);
    else
        while (count--)
            value *= value + 2;
    sink = value + locals[0];
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    descend(DEPTH, strtoll(argv[1], NULL, 10) * 1000000);
    printf("%.6f\n", (double)(clock_ns(CLOCK_MONOTONIC) - began_ns) / NS_PER_SECOND);
    return 0;
}
