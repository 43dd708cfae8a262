#include "lib/store/key_order.h"

#include <stdbool.h>
#include <sys/param.h>

static uint64_t ordinal(int64_t value)
{
    return (uint64_t)value + 1;
}

struct sort_item *key_order(const int64_t *keys, size_t count, int columns, struct sort_item *room)
{
    uint64_t varying[MAX_KEY_COLUMNS] = {0};
    for (const int64_t *key = keys; key < keys + count * columns; key += columns)
        for (int column = 0; column < columns; column++)
            varying[column] |= ordinal(key[column]) ^ ordinal(keys[column]);
    int bits[MAX_KEY_COLUMNS], dropped[MAX_KEY_COLUMNS];
    for (int column = 0, left = 63; column < columns; left -= bits[column++]) {
        int width = varying[column] ? 64 - __builtin_clzll(varying[column]) : 0;
        bits[column] = MIN(width, left);
        dropped[column] = bits[column] ? width - bits[column] : 0;
    }

    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        uint64_t packed = 0;
        for (int column = 0; column < columns; column++) {
            uint64_t value = ordinal(keys[i * columns + column]) >> dropped[column];
            packed = packed << bits[column] | (value & ((UINT64_C(1) << bits[column]) - 1));
        }
        sorted &= !i || room[i - 1].words[0] <= packed;
        room[i] = (struct sort_item){{packed, i}};
    }
    struct sort_item *spare = room + count;
    if (!sorted)
        radix_sort(&room, &spare, count, 0, UINT64_MAX);
    return room;
}
