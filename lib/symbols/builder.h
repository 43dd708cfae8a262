/* Turns symbols as a file lists them into a table: one name an address, one address a name. */
#pragma once

#include "lib/symbols/table.h"
#include "lib/util/vec.h"

/* In order of preference among aliases. */
enum binding {
    BINDING_GLOBAL,
    BINDING_WEAK,
    BINDING_LOCAL,
};

struct raw_symbol {
    uint64_t start;
    const char *name; /* borrowed until the table is built; NULL only marks where another ends */
    const char *file; /* source file of a local symbol, or NULL */
    uint32_t size;
    uint8_t binding;
    bool open_ended; /* it has no size of its own: `size` is the most that it can have */
};

typedef VEC(struct raw_symbol) raw_symbols;

enum naming {
    NAMES_DEMANGLED,
    NAMES_MANGLED,
    NAMES_LATE, /* mangled ones are left for late_names.h, as far as that is possible */
};

struct table_builder {
    raw_symbols lists[SYMBOL_KINDS];
    VEC(char *) texts;
    size_t text_room;
    enum naming naming;
    bool brief;          /* it will not be kept for long, so time matters more than memory */
    bool keep_namesakes; /* equal names are the same function, as when a JIT compiles it again */
    uint32_t flags;
    uint64_t read_until;
    struct layout layout;
};

/* For a loop over a sorted list, whose names lie anywhere in memory. */
static inline const char *raw_symbol_name_at(const raw_symbols *list, size_t index)
{
    enum {
        AHEAD = 8
    };
    if (index + AHEAD < list->count) {
        __builtin_prefetch(list->items[index + AHEAD].name);
        __builtin_prefetch(list->items[index + AHEAD].name + 64);
    }
    return list->items[index].name;
}

void table_builder_deinit(struct table_builder *builder);
/* A copy that lasts as long as the builder. */
const char *table_builder_text(struct table_builder *builder, const char *text, size_t length);
struct symbol_table *table_builder_finish(struct table_builder *builder);
