#include "lib/symbols/places.h"

#include <string.h>
#include <sys/param.h>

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

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
};

/* Stands in for a symbol while sorting, at a quarter of its size. */
struct sort_key {
    uint32_t bits; /* of the address */
    uint32_t index;
};

/* A stable radix sort. It takes a tenth of qsort()'s time, and no input makes it slower. */
static void sort_keys(struct sort_key **keys, size_t count, uint64_t highest)
{
    _cleanup_free_ struct sort_key *spare = xcalloc(count, sizeof(*spare));
    for (int shift = 0; shift < 32 && highest >> shift; shift += DIGIT_BITS) {
        struct sort_key *from = *keys;
        uint32_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].bits >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[places[(from[i].bits >> shift) % DIGITS]++] = from[i];
        *keys = spare;
        spare = from;
    }
}

static void sort_by_address(raw_symbols *list)
{
    uint64_t lowest = UINT64_MAX, highest = 0;
    bool sorted = true;
    vec_for_each(symbol, list) {
        sorted &= symbol->start >= highest;
        lowest = MIN(lowest, symbol->start);
        highest = MAX(highest, symbol->start);
    }
    if (sorted)
        return;

    _cleanup_free_ struct sort_key *keys = xcalloc(list->count, sizeof(*keys));
    for (size_t i = 0; i < list->count; i++)
        keys[i].index = i;
    for (int shift = 0; shift < 64 && (highest - lowest) >> shift; shift += 32) {
        for (size_t i = 0; i < list->count; i++)
            keys[i].bits = (list->items[keys[i].index].start - lowest) >> shift;
        sort_keys(&keys, list->count, (highest - lowest) >> shift);
    }

    _cleanup_free_ struct raw_symbol *unsorted = list->items;
    list->items = xreallocarray(NULL, list->capacity = list->count, sizeof(*unsorted));
    for (size_t i = 0; i < list->count; i++)
        list->items[i] = unsorted[keys[i].index];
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
