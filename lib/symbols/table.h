/*
 * The symbols of one file, in one block of memory that can cross from the parser process:
 *
 *     header | functions | data objects | unwind entries | block ends | suffixes | name blocks
 *
 * Each list is sorted and free of overlaps. Names are by far the largest part and few are ever
 * needed, so they lie in zstd blocks, as "name\0mangled\0" in the order of the symbols.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/symbols/identity.h"

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_DATA,
    SYMBOL_UNWIND, /* the extent of a function that has no name */
    SYMBOL_KINDS,
};

enum {
    MAX_NAME_SIZE = 900,
    MAX_SUFFIX_SIZE = 96,
    MAX_MANGLED_SIZE = 8192,
    NAMES_PER_BLOCK = 64,
    MAX_TABLE_SIZE = 256 << 20,
};

struct symbol {
    uint64_t start; /* ELF address; in a JIT map, run-time address */
    uint32_t size;
    uint32_t suffix : 31;   /* where its suffix begins, which tells it from its namesakes */
    uint32_t outermost : 1; /* a stack that reaches it is whole */
};

enum {
    TABLE_STRIPPED = 1,     /* exported symbols only */
    TABLE_NO_ADDRESSES = 2, /* `start` is an offset, and there is no ELF address to store */
};

struct symbol_table {
    uint64_t size; /* of all of it, in bytes */
    uint32_t counts[SYMBOL_KINDS];
    uint32_t suffixes_size;
    uint64_t flags;
    uint64_t read_until; /* of a JIT map: the end of the last whole line */
    struct layout layout;
    struct symbol symbols[];
};

/* Whether `size` untrusted bytes are safe to use as a table. Release a table with free(). */
bool symbol_table_valid(const struct symbol_table *table, size_t size);

const struct symbol *symbol_table_find(const struct symbol_table *table, enum symbol_kind kind,
                                       uint64_t address);

bool symbol_table_overlaps(const struct symbol_table *table, enum symbol_kind kind,
                           const struct symbol *other);

struct symbol_name {
    char name[MAX_NAME_SIZE + MAX_SUFFIX_SIZE];
    char mangled[MAX_MANGLED_SIZE]; /* "" if it is the same */
};

/* Not for unwind entries. False if the table is damaged. */
bool symbol_table_name(const struct symbol_table *table, const struct symbol *symbol,
                       struct symbol_name *name);
