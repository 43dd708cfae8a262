#include "lib/util/radix_sort.h"

#include <string.h>
#include <sys/param.h>

enum {
    MIN_DIGIT_BITS = 4,
    MAX_DIGIT_BITS = 12,
};

static void sort_digit(const struct sort_item *from, struct sort_item *to, size_t count, int word,
                       int shift, uint64_t digit_mask)
{
    uint32_t starts[1 << MAX_DIGIT_BITS];
    memset(starts, 0, (digit_mask + 1) * sizeof(*starts));
    for (size_t i = 0; i < count; i++)
        starts[from[i].words[word] >> shift & digit_mask]++;
    for (uint32_t digit = 0, start = 0; digit <= digit_mask; digit++) {
        uint32_t size = starts[digit];
        starts[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        to[starts[from[i].words[word] >> shift & digit_mask]++] = from[i];
}

void radix_sort(struct sort_item **items, struct sort_item **spare, size_t count, int word,
                uint64_t mask)
{
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= (*items)[i].words[word] ^ (*items)[0].words[word];
    varying &= mask;

    int bits = MIN(MAX(63 - __builtin_clzll(count | 1), MIN_DIGIT_BITS), MAX_DIGIT_BITS);
    while (varying) {
        int shift = __builtin_ctzll(varying);
        uint64_t digit_mask = varying >> shift & ((UINT64_C(1) << bits) - 1);
        struct sort_item *sorted = *spare;
        sort_digit(*items, sorted, count, word, shift, digit_mask);
        *spare = *items;
        *items = sorted;
        varying &= ~(digit_mask << shift);
    }
}
