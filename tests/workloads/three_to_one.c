/*
 * Usage: three_to_one [NAME [PERCENT]]
 * Spends three quarters of its time in major() and one in minor(), until it is killed. It takes
 * NAME as its own, and is busy for about PERCENT of the time.
 */
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* A chain of multiplies costs the same wherever it is aligned. The comment keeps the two apart. */
#define MULTIPLIER(name)                                                    \
    __attribute__((noinline)) static void name(long rounds, uint64_t value) \
    {                                                                       \
        while (rounds--) {                                                  \
            value *= value;                                                 \
            __asm__ volatile("/* " #name " */" : "+r"(value));              \
            value *= value;                                                 \
            __asm__ volatile("" : "+r"(value));                             \
        }                                                                   \
    }

MULTIPLIER(major)
MULTIPLIER(minor)

int main(int argc, char **argv)
{
    if (argc > 1)
        prctl(PR_SET_NAME, argv[1]);
    long percent = argc > 2 ? strtol(argv[2], NULL, 10) : 100;
    for (;;) {
        /* Uneven lengths, so that the loop does not lock onto the sampling period. */
        long rounds = 100000 + random() % 400000;
        clock_t start = clock();
        major(3 * rounds, rounds);
        minor(rounds, rounds);
        if (percent < 100)
            usleep((clock() - start) * (100 - percent) / percent);
    }
}
