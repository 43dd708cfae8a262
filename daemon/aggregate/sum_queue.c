#include "daemon/aggregate/sum_queue.h"

static const struct hashmap_slot *home_slot(const struct sum_table *table, uint32_t hash)
{
    static const struct hashmap_slot EMPTY;
    return table->groups.slots ? &table->groups.slots[hash & table->groups.slot_mask] : &EMPTY;
}

void sum_queue_flush(struct sum_queue *queue)
{
    enum {
        CACHE_LINE = 64
    };
    for (const struct queued *next = queue->items; next < queue->items + queue->count; next++) {
        const struct hashmap *groups = &next->table->groups;
        const struct hashmap_slot *slot = home_slot(next->table, next->hash);
        while (slot->position && slot->hash != next->hash &&
               slot < groups->slots + groups->slot_mask)
            slot++;
        for (size_t at = 0; slot->position && at < groups->entry_size + CACHE_LINE - 8;
             at += CACHE_LINE)
            __builtin_prefetch((char *)hashmap_at(groups, slot->position - 1) + at, 1);
    }
    for (const struct queued *next = queue->items; next < queue->items + queue->count; next++)
        sum_table_add(next->table, &next->addend);
    queue->count = 0;
}

void sum_queue_add(struct sum_queue *queue, struct sum_table *table, const struct addend *addend)
{
    struct queued *queued = &queue->items[queue->count++];
    queued->table = table;
    queued->addend = *addend;
    queued->addend.measures = memcpy(&queued->measures, addend->measures, table->layout->size);
    queued->hash = hashmap_hash(&addend->key, sizeof(addend->key));
    __builtin_prefetch(home_slot(table, queued->hash));
    /* The stack belongs to the caller, so it cannot wait. */
    if (queue->count == ARRAY_SIZE(queue->items) || addend->stack)
        sum_queue_flush(queue);
}
