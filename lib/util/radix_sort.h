/* Sorts by integer keys, several times as fast as qsort(). */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sort_item {
    uint64_t words[2];
};

/*
 * By the bits of `words[word]` that are in `mask`, as an unsigned number. Equal items keep their
 * order, so a longer key is sorted a part at a time, from its last to its first. Bits in which all
 * items agree cost nothing. `spare` has room for `count` items, and the two may change places.
 */
void radix_sort(struct sort_item **items, struct sort_item **spare, size_t count, int word,
                uint64_t mask);
