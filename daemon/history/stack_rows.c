#include "daemon/history/stack_rows.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lib/store/row_feed.h"
#include "lib/store/stack_text.h"
#include "lib/util/error.h"
#include "lib/util/radix_sort.h"

struct stack_text {
    int64_t key;
    int64_t id;
    size_t start;
    size_t length;
};

void stack_rows_init(struct stack_rows *stacks)
{
    *stacks = (struct stack_rows){HASHMAP_OF(struct stack_text)};
}

void stack_rows_deinit(struct stack_rows *stacks)
{
    hashmap_deinit(&stacks->by_key);
    vec_free(&stacks->text);
}

static int spell(struct stack_rows *stacks, struct dimensions *dimensions, const uint32_t *stack,
                 struct stack_text *spelt)
{
    vec_reserve(&stacks->text, stacks->text.count + (size_t)stack[0] * STACK_FRAME_TEXT + 1);
    char *start = stacks->text.items + stacks->text.count;
    char *end = start;
    for (uint32_t i = 1; i <= stack[0]; i++) {
        int64_t function_id = 0;
        TRY(dimensions_function(dimensions, stack[i], &function_id));
        *end++ = i == 1 ? '[' : ',';
        end = stack_put_id(end, function_id);
    }
    *end++ = ']';
    spelt->start = stacks->text.count;
    spelt->length = end - start;
    spelt->id = (int64_t)(XXH3_64bits(start, spelt->length) >> 1);
    stacks->text.count += spelt->length;
    return 0;
}

int stack_rows_add(struct stack_rows *stacks, struct dimensions *dimensions, int64_t key,
                   const uint32_t *stack, int64_t *id)
{
    struct stack_text *known = hashmap_find_sized(&stacks->by_key, &key, sizeof(key));
    if (!known) {
        known = hashmap_put(&stacks->by_key, &key, NULL);
        TRY(spell(stacks, dimensions, stack, known));
    }
    *id = known->id;
    return 0;
}

struct stack_feed {
    struct row_feed feed;
    const struct stack_rows *stacks;
    const struct sort_item *order; /* the id, and the position in `by_key` */
    const struct stack_text *current;
};

static void seek_row(struct row_feed *base, size_t row)
{
    struct stack_feed *feed = (struct stack_feed *)base;
    feed->current = hashmap_at(&feed->stacks->by_key, feed->order[row].words[1]);
}

static void read_column(const struct row_feed *base, int column, sqlite3_context *result)
{
    const struct stack_feed *feed = (const struct stack_feed *)base;
    const struct stack_text *stack = feed->current;
    if (column == 1)
        sqlite3_result_int64(result, stack->id);
    else
        sqlite3_result_text(result, feed->stacks->text.items + stack->start, (int)stack->length,
                            SQLITE_STATIC);
}

int stack_rows_prepare(sqlite3 *db, sqlite3_stmt **insert)
{
    return row_feed_prepare(db, "stacks", "window_id, id, frames", 1, insert);
}

int stack_rows_insert(const struct stack_rows *stacks, sqlite3_stmt *insert, int64_t window_id)
{
    size_t count = stacks->by_key.count;
    if (!count)
        return 0;
    _cleanup_free_ struct sort_item *room = xreallocarray(NULL, 2 * count, sizeof(*room));
    struct sort_item *order = room, *spare = room + count;
    for (size_t i = 0; i < count; i++)
        order[i] =
            (struct sort_item){{((struct stack_text *)hashmap_at(&stacks->by_key, i))->id, i}};
    radix_sort(&order, &spare, count, 0, UINT64_MAX);

    /* Two catalog entries can be one function, so two keys can be one stack. */
    struct stack_feed feed = {{1, seek_row, read_column}, stacks, order};
    for (size_t i = 1; i < count; i++)
        if (order[i].words[0] != order[feed.feed.count - 1].words[0])
            order[feed.feed.count++] = order[i];
    sqlite3_bind_int64(insert, 1, window_id);
    return row_feed_insert(insert, &feed.feed);
}
