/*
 * Spends two seconds of CPU time in steady(), and argv[1] times that in varying(). On a crowded
 * machine, the samples of half a second can be an eighth too many or too few.
 */
#include <stdint.h>
#include <stdlib.h>

#include "lib/util/clock.h"

static volatile uint64_t sink = 3;

static inline __attribute__((always_inline)) void spend(int64_t ms, uint64_t multiplier)
{
    int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * NS_PER_MS;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 100003; i++)
            sink = sink * multiplier + 1;
}

static __attribute__((noinline)) void steady(int64_t ms)
{
    spend(ms, 5);
}

static __attribute__((noinline)) void varying(int64_t ms)
{
    spend(ms, 7);
}

int main(int argc, char **argv)
{
    long factor = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    for (int turn = 0; turn < 20; turn++) {
        steady(100);
        varying(100 * factor);
    }
    return 0;
}
