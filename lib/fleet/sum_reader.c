#include "lib/fleet/sum_reader.h"

#include <pthread.h>

#include "lib/store/row_feed.h"
#include "lib/store/sql.h"
#include "lib/util/error.h"

enum {
    MIN_CHUNK_CELLS = 1 << 17,
    MAX_CHUNK_CELLS = 3 << 20, /* a large host's hour at one level; also the limit of the queue */
};

static const struct sum_source SOURCES[] = {
    {"event_sums", "wlsfod"}, {"fetch_sums", "wlsfod-"}, {"op_sums", "wlsfod-"},
    {"edge_sums", "wsfo-f-"}, {"range_sums", "wsfo--"},
};

struct sum_reader {
    sqlite3 *db;
    char *windows;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct sum_chunk *first;
    struct sum_chunk **end;
    size_t queued_cells;
    bool stopping;
    bool ended;
    int error;
    char *message;
};

void sum_chunk_destroy(struct sum_chunk *chunk)
{
    if (!chunk)
        return;
    vec_free(&chunk->keys);
    vec_free(&chunk->cells);
    free(chunk);
}

static int hand_over(struct sum_reader *reader, struct sum_chunk *chunk)
{
    pthread_mutex_lock(&reader->lock);
    *reader->end = chunk;
    reader->end = &chunk->next;
    reader->queued_cells += chunk->cells.count;
    pthread_cond_signal(&reader->changed);
    while (reader->queued_cells > MAX_CHUNK_CELLS / 2 && !reader->stopping)
        pthread_cond_wait(&reader->changed, &reader->lock);
    int result = reader->stopping ? -ECANCELED : 0;
    pthread_mutex_unlock(&reader->lock);
    return result;
}

static bool is_complete(const struct sum_chunk *chunk, sqlite3_stmt *next_row)
{
    if (chunk->cells.count < MIN_CHUNK_CELLS)
        return false;
    const int64_t *last = &chunk->keys.items[chunk->keys.count - chunk->key_columns];
    return chunk->cells.count >= MAX_CHUNK_CELLS || sqlite3_column_int64(next_row, 0) != last[0] ||
           (chunk->source->keys[1] == 'l' && sqlite3_column_int64(next_row, 1) != last[1]);
}

static int add_row(struct sum_chunk *chunk, sqlite3_stmt *row)
{
    int column = 0;
    while (column < (int)chunk->key_columns)
        vec_push(&chunk->keys, sqlite3_column_int64(row, column++));
    vec_reserve(&chunk->cells, chunk->cells.count + 1 + chunk->measure_columns);
    union sum_cell *reals = &chunk->cells.items[chunk->cells.count], *cells = reals + 1;
    reals->integer = 0;
    for (size_t i = 0; i < chunk->measure_columns; i++) {
        sqlite3_value *value = sqlite3_column_value(row, column++);
        int type = sqlite3_value_type(value);
        if (type == SQLITE_INTEGER) {
            cells[i].integer = sqlite3_value_int64(value);
        } else if (type == SQLITE_FLOAT) {
            cells[i].real = sqlite3_value_double(value);
            reals->integer |= INT64_C(1) << i;
        } else {
            return fail(EUCLEAN, "a sum in %s is not a number", chunk->source->table);
        }
        chunk->used |= (uint64_t)(cells[i].integer != 0) << i;
    }
    chunk->cells.count += 1 + chunk->measure_columns;
    chunk->count++;
    return 0;
}

static int read_table(struct sum_reader *reader, const struct sum_source *source)
{
    _cleanup_free_ char *sql = xasprintf(
        "SELECT * FROM %s WHERE window_id IN (SELECT value FROM json_each(?))", source->table);
    _cleanup_statement_ sqlite3_stmt *rows = NULL;
    TRY(sql_prepare(reader->db, &rows, sql, "t", reader->windows));
    size_t keys = strlen(source->keys), columns = sqlite3_column_count(rows);
    if (columns <= keys || columns > ROW_FEED_MAX_COLUMNS)
        return fail(EUCLEAN, "%s has other columns than it should", source->table);

    _cleanup_(sum_chunk_destroy) struct sum_chunk *chunk = NULL;
    int found;
    while ((found = sql_step(rows)) > 0) {
        if (chunk && is_complete(chunk, rows))
            TRY(hand_over(reader, TAKE_PTR(chunk)));
        if (!chunk)
            chunk = xmemdup(&(struct sum_chunk){source, 0, keys, columns - keys}, sizeof(*chunk));
        TRY(add_row(chunk, rows));
    }
    return found == 0 && chunk ? hand_over(reader, TAKE_PTR(chunk)) : found;
}

static void *read_tables(void *argument)
{
    struct sum_reader *reader = argument;
    int result = 0;
    for (size_t i = 0; i < ARRAY_SIZE(SOURCES) && result == 0; i++)
        result = read_table(reader, &SOURCES[i]);
    pthread_mutex_lock(&reader->lock);
    reader->ended = true;
    reader->error = result;
    reader->message = xstrdup(error_message());
    pthread_cond_signal(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
    return NULL;
}

int sum_reader_create(sqlite3 *db, const char *windows, struct sum_reader **out)
{
    struct sum_reader *reader = xmalloc(sizeof(*reader));
    *reader = (struct sum_reader){db, xstrdup(windows), .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER, .end = &reader->first};
    int error = pthread_create(&reader->thread, NULL, read_tables, reader);
    if (error) {
        free(reader->windows);
        free(reader);
        return fail(error, "cannot start a thread; raise the limit on tasks");
    }
    *out = reader;
    return 0;
}

void sum_reader_destroy(struct sum_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    reader->stopping = true;
    pthread_cond_signal(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
    pthread_join(reader->thread, NULL);
    for (struct sum_chunk *chunk; (chunk = reader->first); sum_chunk_destroy(chunk))
        reader->first = chunk->next;
    free(reader->windows);
    free(reader->message);
    free(reader);
}

int sum_reader_next(struct sum_reader *reader, struct sum_chunk **chunk)
{
    pthread_mutex_lock(&reader->lock);
    while (!reader->first && !reader->ended)
        pthread_cond_wait(&reader->changed, &reader->lock);
    int result = reader->error ? fail(-reader->error, "%s", reader->message) : !!reader->first;
    if (!reader->error && reader->first) {
        *chunk = reader->first;
        reader->first = (*chunk)->next;
        if (!reader->first)
            reader->end = &reader->first;
        reader->queued_cells -= (*chunk)->cells.count;
        pthread_cond_signal(&reader->changed);
    }
    pthread_mutex_unlock(&reader->lock);
    return result;
}
