#include "lib/symbols/table.h"

#include <zstd.h>

#include "lib/util/alloc.h"
#include "lib/util/cursor.h"

enum {
    MAX_BLOCK_SIZE = NAMES_PER_BLOCK * (MAX_NAME_SIZE + MAX_MANGLED_SIZE)
};

struct parts {
    const uint32_t *block_ends;
    size_t block_count;
    const char *suffixes;
    const char *blocks;
    size_t blocks_size;
};

static bool find_parts(const struct symbol_table *table, struct parts *parts)
{
    uint64_t named = (uint64_t)table->counts[SYMBOL_FUNCTION] + table->counts[SYMBOL_DATA];
    struct cursor cursor = cursor_over(table, table->size);
    cursor_take(&cursor, 1, sizeof(*table));
    cursor_take(&cursor, named + table->counts[SYMBOL_UNWIND], sizeof(struct symbol));
    parts->block_count = (named + NAMES_PER_BLOCK - 1) / NAMES_PER_BLOCK;
    parts->block_ends = cursor_take(&cursor, parts->block_count, sizeof(uint32_t));
    parts->suffixes = cursor_take(&cursor, table->suffixes_size, 1);
    parts->blocks_size = cursor_left(&cursor);
    parts->blocks = cursor_take(&cursor, parts->blocks_size, 1);
    return !cursor.failed;
}

bool symbol_table_valid(const struct symbol_table *table, size_t size)
{
    struct parts parts;
    if (size < sizeof(*table) || table->size != size || table->layout.count > MAX_SEGMENTS ||
        !find_parts(table, &parts) || !table->suffixes_size ||
        parts.suffixes[table->suffixes_size - 1])
        return false;

    for (size_t i = 0; i < parts.block_count; i++)
        if (parts.block_ends[i] > parts.blocks_size ||
            (i && parts.block_ends[i] < parts.block_ends[i - 1]))
            return false;

    const struct symbol *symbol = table->symbols;
    for (int kind = 0; kind < SYMBOL_KINDS; kind++) {
        uint64_t end = 0;
        for (uint32_t i = 0; i < table->counts[kind]; i++, symbol++)
            if (symbol->start < end || __builtin_add_overflow(symbol->start, symbol->size, &end) ||
                symbol->suffix >= table->suffixes_size)
                return false;
    }
    return true;
}

/* The last symbol that begins at or before `address`, else the first, else NULL. */
static const struct symbol *nearest(const struct symbol_table *table, enum symbol_kind kind,
                                    uint64_t address)
{
    const struct symbol *symbol = table->symbols;
    for (enum symbol_kind earlier = 0; earlier < kind; earlier++)
        symbol += table->counts[earlier];
    size_t count = table->counts[kind];
    if (!count)
        return NULL;
    for (; count > 1; count -= count / 2) {
        __builtin_prefetch(symbol + count / 4);
        __builtin_prefetch(symbol + count / 2 + count / 4);
        symbol += symbol[count / 2].start <= address ? count / 2 : 0;
    }
    return symbol;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, enum symbol_kind kind,
                                       uint64_t address)
{
    const struct symbol *symbol = nearest(table, kind, address);
    return symbol && address - symbol->start < symbol->size ? symbol : NULL;
}

bool symbol_table_overlaps(const struct symbol_table *table, enum symbol_kind kind,
                           const struct symbol *other)
{
    uint64_t last = other->start + other->size - 1;
    const struct symbol *symbol = nearest(table, kind, last);
    return symbol && symbol->start <= last && symbol->start + symbol->size > other->start;
}

bool symbol_table_name(const struct symbol_table *table, const struct symbol *symbol,
                       struct symbol_name *name)
{
    struct parts parts;
    if (!find_parts(table, &parts))
        return false;
    size_t index = symbol - table->symbols;
    size_t block = index / NAMES_PER_BLOCK;
    size_t begin = block ? parts.block_ends[block - 1] : 0;
    size_t packed_size = parts.block_ends[block] - begin;
    unsigned long long size = ZSTD_getFrameContentSize(parts.blocks + begin, packed_size);
    if (size > MAX_BLOCK_SIZE)
        return false;
    _cleanup_free_ char *text = xmalloc(size + 1);
    if (ZSTD_decompress(text, size, parts.blocks + begin, packed_size) != size)
        return false;

    struct cursor cursor = cursor_over(text, size);
    for (size_t i = 0; i < 2 * (index % NAMES_PER_BLOCK); i++)
        cursor_string(&cursor);
    const char *plain = cursor_string(&cursor);
    const char *mangled = cursor_string(&cursor);
    const char *suffix = parts.suffixes + symbol->suffix;
    snprintf(name->name, sizeof(name->name), "%s%s", plain, suffix);
    snprintf(name->mangled, sizeof(name->mangled), "%s", *suffix && !*mangled ? plain : mangled);
    return !cursor.failed && *plain;
}
