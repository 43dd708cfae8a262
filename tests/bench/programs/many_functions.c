/* Runs for ever in 1,000 functions with a Zipf skew, each under three callers drawn likewise. */
#include <stdint.h>

#include "lib/util/random.h"

/* clang-format off */
#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define HUNDRED(X, n) \
    TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4) \
    TEN(X, n##5) TEN(X, n##6) TEN(X, n##7) TEN(X, n##8) TEN(X, n##9)
#define EVERY_FUNCTION(X) \
    HUNDRED(X, 10) HUNDRED(X, 11) HUNDRED(X, 12) HUNDRED(X, 13) HUNDRED(X, 14) \
    HUNDRED(X, 15) HUNDRED(X, 16) HUNDRED(X, 17) HUNDRED(X, 18) HUNDRED(X, 19)
/* clang-format on */

enum {
    COUNT = 1000,
    CALLERS = 3,
    PATHS = 4,
};

static uint64_t (*const FUNCTIONS[COUNT])(uint32_t target, uint32_t path, int callers_left);

/* A function is always reached on one of a few paths, as in a real program. */
static inline uint64_t call(uint32_t target, uint32_t path, int callers_left)
{
    uint32_t caller = (target * 31 + path * 7) % (COUNT >> 2 * callers_left);
    return FUNCTIONS[callers_left ? caller : target](target, path, callers_left);
}

#define DEFINE(n)                                                                    \
    static uint64_t handler_##n(uint32_t target, uint32_t path, int callers_left)    \
    {                                                                                \
        uint64_t value = callers_left ? call(target, path, callers_left - 1) : path; \
        for (uint32_t i = callers_left ? 0 : 2000 + target; i; i--)                  \
            value *= value + (n);                                                    \
        return value + 1;                                                            \
    }
#define NAME(n) handler_##n,

EVERY_FUNCTION(DEFINE)
static uint64_t (*const FUNCTIONS[COUNT])(uint32_t, uint32_t, int) = {EVERY_FUNCTION(NAME)};

int main(void)
{
    for (uint64_t state = 0;;) {
        /* Each doubling of the rank is equally likely. */
        uint32_t octave = 1U << quick_random(&state) % 10;
        uint32_t rank = octave - 1 + quick_random(&state) % octave;
        call(rank % COUNT, quick_random(&state) % PATHS, CALLERS);
    }
}
