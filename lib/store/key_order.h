/* Puts rows in the order of their primary key, so that each is appended to its table's last page.
 */
#pragma once

#include "lib/util/radix_sort.h"

enum {
    MAX_KEY_COLUMNS = 7
};

/*
 * `keys` has `columns` values for each row, none below -1. It sorts by the first 63 bits in which
 * they differ, which is mostly all of them. Each item of the result, which lies in `room`, is those
 * bits and a row's position. `room` is for twice `count` items.
 */
struct sort_item *key_order(const int64_t *keys, size_t count, int columns, struct sort_item *room);
