/* Spends half a second of CPU time in steady(), and argv[1] times that in varying(). */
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
    steady(500);
    varying(argc > 1 ? 500 * strtol(argv[1], NULL, 10) : 500);
    return 0;
}
