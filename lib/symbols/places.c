#include "lib/symbols/places.h"

#include <string.h>

#include "lib/util/radix_sort.h"

int places_compare(const void *left, const void *right)
{
    const struct raw_symbol *a = left, *b = right;
    RETURN_IF_DIFFERENT(a->start, b->start);
    if (!a->name || !b->name)
        return !a->name - !b->name;
    RETURN_IF_DIFFERENT(a->open_ended, b->open_ended);
    RETURN_IF_DIFFERENT(strspn(a->name, "_"), strspn(b->name, "_"));
    RETURN_IF_DIFFERENT(a->binding, b->binding);
    RETURN_IF_DIFFERENT(strcspn(a->name, "@"), strcspn(b->name, "@"));
    return strcmp(a->name, b->name);
}

static void sort_by_address(raw_symbols *list)
{
    size_t count = list->count, in_order = 1;
    while (in_order < count && list->items[in_order - 1].start <= list->items[in_order].start)
        in_order++;
    if (in_order >= count)
        return;

    _cleanup_free_ struct sort_item *room = xreallocarray(NULL, 2 * count, sizeof(*room));
    struct sort_item *order = room, *spare = room + count;
    for (size_t i = 0; i < count; i++)
        order[i] = (struct sort_item){{list->items[i].start, i}};
    radix_sort(&order, &spare, count, 0, UINT64_MAX);

    _cleanup_free_ struct raw_symbol *unsorted = list->items;
    list->items = xreallocarray(NULL, list->capacity = count, sizeof(*unsorted));
    for (size_t i = 0; i < count; i++)
        list->items[i] = unsorted[order[i].words[1]];
}

static void sort_places(raw_symbols *list)
{
    sort_by_address(list);
    struct raw_symbol *items = list->items;
    for (size_t first = 0, i = 1; i <= list->count; i++) {
        if (i < list->count && items[i].start == items[first].start)
            continue;
        if (i - first > 1)
            qsort(items + first, i - first, sizeof(*items), places_compare);
        first = i;
    }
}

static uint64_t end_of(const struct raw_symbol *symbol)
{
    return symbol->start + symbol->size;
}

/* Drops aliases and labels inside other symbols, and ends each symbol where the next begins. */
static void remove_overlaps(raw_symbols *list, bool named)
{
    sort_places(list);
    size_t kept = 0;
    vec_for_each(symbol, list) {
        struct raw_symbol *last = kept ? &list->items[kept - 1] : NULL;
        if (end_of(symbol) < symbol->start)
            continue;
        if (last && symbol->start < end_of(last)) {
            bool inside = symbol->open_ended || end_of(symbol) <= end_of(last);
            if (symbol->start == last->start || (inside && !last->open_ended))
                continue;
            last->size = symbol->start - last->start;
        }
        if (symbol->size && (symbol->name || !named))
            list->items[kept++] = *symbol;
    }
    list->count = kept;
}

/* An unwind entry ends an open-ended symbol. It is kept only if no symbol covers all of it. */
static void reconcile_unwind(raw_symbols *functions, raw_symbols *unwind)
{
    size_t next = 0, kept = 0;
    vec_for_each(entry, unwind) {
        while (next < functions->count && end_of(&functions->items[next]) <= entry->start)
            next++;
        struct raw_symbol *function = next < functions->count ? &functions->items[next] : NULL;
        if (function && function->open_ended && function->start <= entry->start) {
            uint64_t end = function->start == entry->start ? end_of(entry) : entry->start;
            if (end < end_of(function))
                function->size = end - function->start;
        }
        if (!function || function->start > entry->start || end_of(function) < end_of(entry))
            unwind->items[kept++] = *entry;
    }
    unwind->count = kept;
}

void places_settle(raw_symbols lists[SYMBOL_KINDS])
{
    for (int kind = 0; kind < SYMBOL_KINDS; kind++)
        remove_overlaps(&lists[kind], kind != SYMBOL_UNWIND);
    reconcile_unwind(&lists[SYMBOL_FUNCTION], &lists[SYMBOL_UNWIND]);
}
