#include "lib/fleet/merge_sums.h"

#include <sys/param.h>

#include "lib/query/selection.h"
#include "lib/store/key_order.h"
#include "lib/store/row_feed.h"
#include "lib/store/sql.h"
#include "lib/util/error.h"

enum {
    PREFETCH_ROWS = 4,
    CELLS_IN_A_LINE = 8,
};

struct chunk_feed {
    struct row_feed feed;
    const struct sum_chunk *chunk;
    const struct sort_item *order;
    const int64_t *key; /* of the current row */
    const union sum_cell *cells;
};

static int renumber_key(struct renumbering *renumbering, const char *letters, int64_t *key)
{
    for (int i = 0; letters[i]; i++) {
        bool data = letters[i] == 'd' && key[1] == DETAIL_DATA && key[i] >= 0;
        enum id_kind kind = letters[i] == 'w'           ? ID_WINDOW
                            : letters[i] == 's'         ? ID_STREAM
                            : letters[i] == 'o'         ? ID_OWNER
                            : letters[i] == 'f' || data ? ID_FUNCTION
                                                        : ID_KINDS;
        if (kind != ID_KINDS && (key[i] = renumbering_find(renumbering, kind, key[i])) == NO_ID)
            return fail(EUCLEAN, "a row refers to something that is not there");
    }
    return 0;
}

static const union sum_cell *cells_of(const struct sum_chunk *chunk, size_t row)
{
    return &chunk->cells.items[row * (1 + chunk->measure_columns)];
}

static void prefetch_row(const struct sum_chunk *chunk, size_t row)
{
    __builtin_prefetch(&chunk->keys.items[row * chunk->key_columns]);
    for (size_t i = 0; i < chunk->measure_columns + CELLS_IN_A_LINE; i += CELLS_IN_A_LINE)
        __builtin_prefetch(cells_of(chunk, row) + MIN(i, chunk->measure_columns));
}

static void seek_row(struct row_feed *base, size_t place)
{
    struct chunk_feed *feed = (struct chunk_feed *)base;
    const struct sum_chunk *chunk = feed->chunk;
    if (base->count - place > PREFETCH_ROWS)
        prefetch_row(chunk, feed->order[place + PREFETCH_ROWS].words[1]);
    size_t row = feed->order[place].words[1];
    feed->key = &chunk->keys.items[row * chunk->key_columns];
    feed->cells = cells_of(chunk, row);
}

static void read_column(const struct row_feed *base, int column, sqlite3_context *result)
{
    const struct chunk_feed *feed = (const struct chunk_feed *)base;
    int measure = column - (int)feed->chunk->key_columns;
    if (measure < 0)
        sqlite3_result_int64(result, feed->key[column]);
    else if (feed->cells[0].integer >> measure & 1)
        sqlite3_result_double(result, feed->cells[1 + measure].real);
    else
        sqlite3_result_int64(result, feed->cells[1 + measure].integer);
}

/* Many measures count what this host's processor never reports. */
static int prepare_insert(sqlite3 *db, const struct sum_chunk *chunk, sqlite3_stmt **insert)
{
    const char *table = chunk->source->table;
    _cleanup_statement_ sqlite3_stmt *columns = NULL;
    TRY(sql_prepare(db, &columns,
                    "SELECT group_concat(name), count(*) FROM pragma_table_info(?, 'main')", "t",
                    table));
    TRY(sql_step(columns));
    if (sqlite3_column_int64(columns, 1) != (int64_t)(chunk->key_columns + chunk->measure_columns))
        return fail(EUCLEAN, "%s has other columns than it should", table);
    TRY(row_feed_prepare(db, table, sql_text(columns, 0), ~chunk->used << chunk->key_columns,
                         insert));
    for (size_t i = 0; i < chunk->measure_columns; i++)
        sqlite3_bind_int(*insert, (int)(1 + chunk->key_columns + i), 0);
    return 0;
}

static int write_chunk(sqlite3 *db, struct sum_chunk *chunk, struct renumbering *renumbering)
{
    for (size_t row = 0; row < chunk->count; row++)
        TRY(renumber_key(renumbering, chunk->source->keys,
                         &chunk->keys.items[row * chunk->key_columns]));
    _cleanup_free_ struct sort_item *room = xreallocarray(NULL, 2 * chunk->count, sizeof(*room));
    struct chunk_feed feed = {
        {chunk->count, seek_row, read_column},
        chunk,
        key_order(chunk->keys.items, chunk->count, (int)chunk->key_columns, room)};
    _cleanup_statement_ sqlite3_stmt *insert = NULL;
    TRY(prepare_insert(db, chunk, &insert));
    return row_feed_insert(insert, &feed.feed);
}

int merge_sums(sqlite3 *db, struct sum_reader *reader, struct renumbering *renumbering,
               int64_t *rows)
{
    TRY(row_feed_enable(db));
    for (;;) {
        _cleanup_(sum_chunk_destroy) struct sum_chunk *chunk = NULL;
        int found = sum_reader_next(reader, &chunk);
        if (found <= 0)
            return found;
        TRY(write_chunk(db, chunk, renumbering));
        *rows += (int64_t)chunk->count;
    }
}
