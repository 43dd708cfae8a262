/*
 * Remembers which function lies at an offset in an image. An entry covers a stretch of a function,
 * and a lookup reads one cache line, since waiting for memory is most of what locating costs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FUNCTION_CACHE_WAYS = 4,
    FUNCTION_CACHE_GRAIN_BITS = 7, /* offsets this close together share a set */
};

struct cached_function {
    uint64_t start : 48;
    uint64_t length : 16;
    uint32_t serial; /* of the image; 0 in an empty entry */
    uint32_t function : 30;
    uint32_t whole_function : 1;
    uint32_t outermost : 1;
};

/* It begins small, and grows while it is too small for the code that runs. */
struct function_cache {
    struct cached_function (*sets)[FUNCTION_CACHE_WAYS];
    unsigned set_bits;
    size_t evictions; /* since it last grew */
};

struct function_cache *function_cache_create(void);
void function_cache_destroy(struct function_cache *cache);
void function_cache_clear(struct function_cache *cache);

static inline struct cached_function *function_cache_set(struct function_cache *cache,
                                                         uint32_t serial, uint64_t offset)
{
    uint64_t key = (offset >> FUNCTION_CACHE_GRAIN_BITS) + ((uint64_t)serial << 29);
    return cache->sets[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - cache->set_bits)];
}

static inline const struct cached_function *function_cache_find(struct function_cache *cache,
                                                                uint32_t serial, uint64_t offset)
{
    const struct cached_function *set = function_cache_set(cache, serial, offset);
    for (int way = 0; way < FUNCTION_CACHE_WAYS; way++)
        if (set[way].serial == serial && offset - set[way].start < set[way].length)
            return &set[way];
    return NULL;
}

/* `entry` holds from `before` bytes before `offset` to `after` bytes after it. */
void function_cache_add(struct function_cache *cache, struct cached_function entry, uint64_t offset,
                        uint64_t before, uint64_t after);
