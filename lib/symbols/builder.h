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

struct table_builder {
    raw_symbols lists[SYMBOL_KINDS];
    VEC(char *) texts;
    size_t text_room;
    bool keep_mangled;
    bool keep_namesakes; /* equal names are the same function, as when a JIT compiles it again */
    uint64_t flags;
    uint64_t read_until;
    struct layout layout;
};

void table_builder_deinit(struct table_builder *builder);
/* A copy that lasts as long as the builder. */
const char *table_builder_text(struct table_builder *builder, const char *text, size_t length);
struct symbol_table *table_builder_finish(struct table_builder *builder);
