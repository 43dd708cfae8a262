/* Rows go in in the order of the primary key, so that each is appended to the last page. */
#include "daemon/history/sum_rows.h"

#include <sys/param.h>

#include "lib/store/row_feed.h"
#include "lib/util/error.h"
#include "lib/util/radix_sort.h"

enum {
    KEY_COLUMNS = 6,
    PREFETCH_ROWS = 8,
};

/* A row with the database's ids. */
struct keyed_row {
    int64_t key[KEY_COLUMNS];
    const double *measures;
};

struct sum_feed {
    struct row_feed feed;
    const struct fact_layout *layout;
    int key_columns;
    int64_t window_id;
    VEC(struct keyed_row) rows;
    struct sort_item *room;
    struct sort_item *order; /* the second word is a position in `rows` */
    VEC(double *) joined;
};

static void sum_feed_deinit(struct sum_feed *feed)
{
    vec_free(&feed->rows);
    free(feed->room);
    vec_for_each(measures, &feed->joined)
        free(*measures);
    vec_free(&feed->joined);
}

int sum_rows_prepare(sqlite3 *db, const struct fact_layout *layout, sqlite3_stmt **insert)
{
    sqlite3_str *columns = sqlite3_str_new(db);
    sqlite3_str_appendf(columns, "window_id, %s", layout->key_columns);
    for (int i = 0; i < layout->reals + layout->counts; i++)
        sqlite3_str_appendf(columns, ", %s", layout->columns[i]);
    int result = row_feed_prepare(db, layout->table, sqlite3_str_value(columns), insert);
    sqlite3_free(sqlite3_str_finish(columns));
    return result;
}

static int add_group(struct sum_feed *feed, const struct sum_table *table,
                     const struct sum_group *group, struct dimensions *dimensions,
                     struct stack_rows *stacks)
{
    const struct sum_key *key = &group->key;
    int64_t stream = dimensions->streams.items[key->stream];
    int64_t function = 0, owner = 0, to_function = 0, detail = key->detail;
    TRY(dimensions_function(dimensions, key->function, &function));
    TRY(dimensions_owner(dimensions, key->owner, &owner));
    if (key->to_function)
        TRY(dimensions_function(dimensions, key->to_function, &to_function));
    if (table->level == LEVEL_DATA && detail != NO_DETAIL)
        TRY(dimensions_function(dimensions, detail, &detail));
    if (group->stack)
        TRY(stack_rows_add(stacks, dimensions, detail, sum_group_stack(table, group), &detail));

    sum_group_for_each(row, table, group) {
        struct keyed_row keyed = {{table->level, stream, function, owner, detail, row->bucket}};
        if (table->layout == &FACTS[FACT_EDGE])
            keyed =
                (struct keyed_row){{stream, function, owner, detail, to_function, key->to_offset}};
        else if (table->layout == &FACTS[FACT_RANGE])
            keyed = (struct keyed_row){{stream, function, owner, detail, key->to_offset}};
        keyed.measures = sum_row_measures(row);
        vec_push(&feed->rows, keyed);
    }
    return 0;
}

static struct keyed_row *row_at(const struct sum_feed *feed, size_t place)
{
    return &feed->rows.items[feed->order[place].words[1]];
}

/* No value is below -1. */
static uint64_t ordinal(const struct keyed_row *row, int column)
{
    return (uint64_t)row->key[column] + 1;
}

/* Sorts by the first 63 bits of the key in which rows differ, which is mostly all of them. */
static void sort_roughly(struct sum_feed *feed)
{
    int bits[KEY_COLUMNS], dropped[KEY_COLUMNS];
    uint64_t varying[KEY_COLUMNS] = {0};
    vec_for_each(row, &feed->rows)
        for (int column = 0; column < KEY_COLUMNS; column++)
            varying[column] |= ordinal(row, column) ^ ordinal(feed->rows.items, column);
    for (int column = 0, room = 63; column < KEY_COLUMNS; room -= bits[column++]) {
        int width = varying[column] ? 64 - __builtin_clzll(varying[column]) : 0;
        bits[column] = MIN(width, room);
        dropped[column] = bits[column] ? width - bits[column] : 0;
    }

    size_t count = feed->rows.count;
    feed->order = feed->room = xreallocarray(NULL, 2 * count, sizeof(*feed->room));
    for (size_t i = 0; i < count; i++) {
        uint64_t packed = 0;
        for (int column = 0; column < KEY_COLUMNS; column++)
            packed =
                packed << bits[column] | (ordinal(&feed->rows.items[i], column) >> dropped[column] &
                                          ((UINT64_C(1) << bits[column]) - 1));
        feed->order[i] = (struct sort_item){{packed, i}};
    }
    struct sort_item *spare = feed->room + count;
    radix_sort(&feed->order, &spare, count, 0, UINT64_MAX);
}

static int compare_keys(const void *a, const void *b, void *rows)
{
    const int64_t *left = ((struct keyed_row *)rows)[((const struct sort_item *)a)->words[1]].key;
    const int64_t *right = ((struct keyed_row *)rows)[((const struct sort_item *)b)->words[1]].key;
    for (int i = 0; i < KEY_COLUMNS; i++)
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    return 0;
}

/* The table stays as it is, in case the transaction has to be tried again. */
static void join(struct sum_feed *feed, struct keyed_row *row, const struct keyed_row *twin)
{
    double *joined = xmemdup(row->measures, feed->layout->size);
    measures_add(feed->layout, joined, twin->measures);
    vec_push(&feed->joined, joined);
    row->measures = joined;
}

/* Two catalog entries can be one row, such as a function before and after it got a name. */
static void settle_ties(struct sum_feed *feed)
{
    struct sort_item *order = feed->order;
    size_t kept = 0;
    for (size_t first = 0, end = 1; first < feed->rows.count; first = end++) {
        while (end < feed->rows.count && order[end].words[0] == order[first].words[0])
            end++;
        if (end - first > 1)
            qsort_r(order + first, end - first, sizeof(*order), compare_keys, feed->rows.items);
        order[kept++] = order[first];
        for (size_t i = first + 1; i < end; i++) {
            if (compare_keys(&order[kept - 1], &order[i], feed->rows.items) == 0)
                join(feed, row_at(feed, kept - 1), row_at(feed, i));
            else
                order[kept++] = order[i];
        }
    }
    feed->feed.count = kept;
}

static void read_column(const struct row_feed *base, size_t place, int column,
                        sqlite3_context *result)
{
    const struct sum_feed *feed = (const struct sum_feed *)base;
    const struct keyed_row *row = row_at(feed, place);
    int measure = column - 1 - feed->key_columns;
    if (column == 0) {
        if (base->count - place > 2 * PREFETCH_ROWS) {
            __builtin_prefetch(row_at(feed, place + 2 * PREFETCH_ROWS));
            __builtin_prefetch(&row_at(feed, place + 2 * PREFETCH_ROWS)->measures);
            __builtin_prefetch(row_at(feed, place + PREFETCH_ROWS)->measures);
        }
        sqlite3_result_int64(result, feed->window_id);
    } else if (measure < 0) {
        sqlite3_result_int64(result, row->key[column - 1]);
    } else if (measure < feed->layout->reals) {
        sqlite3_result_double(result, row->measures[measure]);
    } else {
        sqlite3_result_int64(
            result, measures_counts(feed->layout, row->measures)[measure - feed->layout->reals]);
    }
}

int sum_rows_insert(const struct sum_table *table, sqlite3_stmt *insert,
                    struct dimensions *dimensions, struct stack_rows *stacks)
{
    if (!table->rows)
        return 0;
    _deinit_(sum_feed_deinit) struct sum_feed feed = {
        .feed.read = read_column,
        .layout = table->layout,
        .key_columns = 1,
        .window_id = dimensions->window_id,
    };
    for (const char *c = table->layout->key_columns; *c; c++)
        feed.key_columns += *c == ',';
    vec_reserve(&feed.rows, table->rows);
    sum_table_for_each(group, table)
        TRY(add_group(&feed, table, group, dimensions, stacks));
    sort_roughly(&feed);
    settle_ties(&feed);
    return row_feed_insert(insert, &feed.feed);
}
