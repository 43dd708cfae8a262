#include "lib/symbols/list.h"

enum {
    OUTERMOST = 1,
    LATE = 2,
    LINK_SHIFT = 2,
};

void list_packer_add(struct list_packer *packer, size_t position, const struct symbol *symbol)
{
    if (position % SYMBOLS_PER_RUN == 0) {
        vec_push(&packer->runs, (struct symbol_run){symbol->start, packer->bytes.count});
        packer->end = symbol->start;
    }
    uint64_t more = (uint64_t)symbol->link << LINK_SHIFT | (symbol->late ? LATE : 0) |
                    (symbol->outermost ? OUTERMOST : 0);
    varint_put(&packer->bytes, symbol->start - packer->end);
    varint_put(&packer->bytes, (uint64_t)symbol->size << 1 | (more != 0));
    if (more)
        varint_put(&packer->bytes, more);
    packer->end = symbol->start + symbol->size;
}

void list_packer_deinit(struct list_packer *packer)
{
    vec_free(&packer->runs);
    vec_free(&packer->bytes);
}

bool symbol_walk_next(struct symbol_walk *walk)
{
    const struct symbol_list *list = walk->list;
    if (walk->position >= list->count)
        return false;
    uint64_t end = walk->symbol.start + walk->symbol.size;
    if (walk->position % SYMBOLS_PER_RUN == 0) {
        const struct symbol_run *run = &list->runs[walk->position / SYMBOLS_PER_RUN];
        walk->cursor = cursor_over(list->bytes, list->size);
        cursor_take(&walk->cursor, run->offset, 1);
        end = run->start;
    }
    uint64_t gap = varint_take(&walk->cursor);
    uint64_t size = varint_take(&walk->cursor);
    uint64_t more = size & 1 ? varint_take(&walk->cursor) : 0;
    if (walk->cursor.failed)
        return false;
    walk->symbol = (struct symbol){.start = end + gap,
                                   .size = size >> 1,
                                   .index = list->first_index + walk->position++,
                                   .link = more >> LINK_SHIFT,
                                   .late = more & LATE,
                                   .outermost = more & OUTERMOST};
    return true;
}

struct symbol symbol_list_at(const struct symbol_list *list, uint32_t position)
{
    struct symbol_walk walk = {list, position - position % SYMBOLS_PER_RUN};
    while (symbol_walk_next(&walk))
        if (walk.position > position)
            return walk.symbol;
    return (struct symbol){0};
}

struct symbol symbol_list_nearest(const struct symbol_list *list, uint64_t address)
{
    const struct symbol_run *run = list->runs;
    for (size_t count = symbol_run_count(list->count); count > 1; count -= count / 2) {
        __builtin_prefetch(run + count / 4);
        __builtin_prefetch(run + count / 2 + count / 4);
        run += run[count / 2].start <= address ? count / 2 : 0;
    }
    struct symbol nearest = {0};
    struct symbol_walk walk = {list, (run - list->runs) * SYMBOLS_PER_RUN};
    while (symbol_walk_next(&walk) && walk.symbol.start <= address)
        nearest = walk.symbol;
    return nearest;
}
