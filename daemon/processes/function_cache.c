#include "daemon/processes/function_cache.h"

#include <stdlib.h>
#include <string.h>

#include "lib/util/alloc.h"

/* From 64 KiB to 4 MiB. */
enum {
    MIN_SET_BITS = 10,
    MAX_SET_BITS = 16,
    SET_SIZE = FUNCTION_CACHE_WAYS * sizeof(struct cached_function),
};

static size_t set_count(const struct function_cache *cache)
{
    return (size_t)1 << cache->set_bits;
}

static void allocate(struct function_cache *cache, unsigned set_bits)
{
    free(cache->sets);
    *cache = (struct function_cache){aligned_alloc(SET_SIZE, SET_SIZE << set_bits), set_bits};
    if (!cache->sets)
        abort();
    function_cache_clear(cache);
}

struct function_cache *function_cache_create(void)
{
    struct function_cache *cache = xcalloc(1, sizeof(*cache));
    allocate(cache, MIN_SET_BITS);
    return cache;
}

void function_cache_destroy(struct function_cache *cache)
{
    free(cache->sets);
    free(cache);
}

void function_cache_clear(struct function_cache *cache)
{
    memset(cache->sets, 0, set_count(cache) * SET_SIZE);
    cache->evictions = 0;
}

void function_cache_add(struct function_cache *cache, struct cached_function entry, uint64_t offset,
                        uint64_t before, uint64_t after)
{
    const uint64_t grain = 1 << FUNCTION_CACHE_GRAIN_BITS;
    if (offset >> 48)
        return;
    before = before < grain ? before : grain;
    entry.start = offset - before;
    entry.length = before + 1 + (after < grain ? after : grain);
    if (cache->evictions > set_count(cache) / 4 && cache->set_bits < MAX_SET_BITS)
        allocate(cache, cache->set_bits + 2);
    struct cached_function *set = function_cache_set(cache, entry.serial, offset);
    cache->evictions += set[FUNCTION_CACHE_WAYS - 1].serial != 0;
    memmove(set + 1, set, (FUNCTION_CACHE_WAYS - 1) * sizeof(*set));
    set[0] = entry;
}
