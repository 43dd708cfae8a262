/* Burns user CPU time inside the function that uses it, so that samples have one right name. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline __attribute__((always_inline)) int64_t thread_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void burn(int64_t ms)
{
    for (int64_t end = thread_ms() + ms; thread_ms() < end;)
        for (uint64_t i = 0, product = 3; i < 300000; i++) {
            product *= product;
            __asm__ volatile("" : "+r"(product));
        }
}

/* The assembler comment keeps the compiler from merging two of them. */
#define SPINNER(name)                               \
    __attribute__((noinline)) void name(int64_t ms) \
    {                                               \
        burn(ms);                                   \
        __asm__ volatile("/* " #name " */");        \
    }
