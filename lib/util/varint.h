/* Unsigned numbers at seven bits a byte, lowest first, as in protobuf and DWARF. */
#pragma once

#include "lib/util/cursor.h"
#include "lib/util/vec.h"

typedef VEC(unsigned char) varints;

static inline void varint_put(varints *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        vec_push(to, value | 0x80);
    vec_push(to, value);
}

static inline uint64_t varint_take(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->position < cursor->size; shift += 7) {
        unsigned char byte = cursor->bytes[cursor->position++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}
