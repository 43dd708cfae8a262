/* The kernel's own list of its symbols: /proc/kallsyms, or the copy in perf's build-id cache. */
#pragma once

#include "lib/symbols/table.h"
#include "lib/util/vec.h"

struct kernel_module {
    char name[64];
    uint64_t base;
    uint64_t size;
    char build_id[BUILD_ID_TEXT_SIZE]; /* "" if it has none */
    bool wanted;
    struct symbol_table *table; /* by offset from `base`, if it was wanted */
};

/* A BPF program or a trampoline. */
struct loose_symbol {
    uint64_t start;
    uint64_t size; /* the most that it can be */
    char *name;
};

struct kallsyms {
    bool core_wanted;
    bool brief; /* as in a table_builder */
    VEC(struct kernel_module) modules;

    uint64_t text; /* the address of _text; 0 if addresses are hidden from us */
    uint64_t end;
    struct symbol_table *core;      /* by offset from `text` */
    VEC(struct loose_symbol) loose; /* read along with the core */
};

/* Fills `modules` with those of the running kernel. */
void kallsyms_list_modules(struct kallsyms *kallsyms);
/* Builds the tables that are wanted. */
void kallsyms_read(struct kallsyms *kallsyms, int fd);
void kallsyms_deinit(struct kallsyms *kallsyms);
