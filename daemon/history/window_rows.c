#include "daemon/history/window_rows.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lib/store/sql.h"
#include "lib/store/windows.h"
#include "lib/util/error.h"

enum {
    KEY_COLUMNS = 6
};

/* A row with the database's ids, in the order of its table's primary key. */
struct keyed_row {
    int64_t key[KEY_COLUMNS];
    const double *measures;
};

struct stack_text {
    int64_t id;
    size_t start;
    size_t length;
};

struct scratch {
    VEC(struct keyed_row) rows;
    VEC(struct stack_text) stacks;
    VEC(char) text;
};

static void scratch_deinit(struct scratch *scratch)
{
    vec_free(&scratch->rows);
    vec_free(&scratch->stacks);
    vec_free(&scratch->text);
}

static int key_column_count(const struct fact_layout *layout)
{
    int count = 1;
    for (const char *c = layout->key_columns; *c; c++)
        count += *c == ',';
    return count;
}

/* Two catalog entries can be one database row, such as a function before and after it got a name.
 */
static int prepare_insert(sqlite3 *db, const struct fact_layout *layout, sqlite3_stmt **statement)
{
    int measures = layout->reals + layout->counts;
    sqlite3_str *sql = sqlite3_str_new(db);
    sqlite3_str_appendf(sql, "INSERT INTO %s (window_id, %s", layout->table, layout->key_columns);
    for (int i = 0; i < measures; i++)
        sqlite3_str_appendf(sql, ", %s", layout->columns[i]);
    sqlite3_str_appendall(sql, ") VALUES (?");
    for (int i = 0; i < key_column_count(layout) + measures; i++)
        sqlite3_str_appendall(sql, ", ?");
    sqlite3_str_appendall(sql, ") ON CONFLICT DO UPDATE SET ");
    for (int i = 0; i < measures; i++)
        sqlite3_str_appendf(sql, "%s%s = %s + excluded.%s", i ? ", " : "", layout->columns[i],
                            layout->columns[i], layout->columns[i]);
    int result = sql_prepare(db, statement, sqlite3_str_value(sql), "");
    sqlite3_free(sqlite3_str_finish(sql));
    return result;
}

int window_rows_init(struct window_rows *rows, sqlite3 *db, struct dimensions *dimensions)
{
    *rows = (struct window_rows){db, dimensions};
    for (int fact = 0; fact < FACT_COUNT; fact++)
        TRY(prepare_insert(db, &FACTS[fact], &rows->insert_sums[fact]));
    TRY(sql_prepare(db, &rows->insert_stack,
                    "INSERT OR IGNORE INTO stacks (window_id, id, frames) VALUES (?, ?, ?)", ""));
    TRY(sql_prepare(
        db, &rows->insert_tally,
        "INSERT INTO tallies (window_id, stream_id, kind, cause, value)"
        " VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value",
        ""));
    return sql_prepare(db, &rows->insert_counter,
                       "INSERT INTO counter_sums (window_id, stream_id, count, scaled, enabled_ns,"
                       " running_ns) VALUES (?, ?, ?, ?, ?, ?)",
                       "");
}

void window_rows_deinit(struct window_rows *rows)
{
    for (int fact = 0; fact < FACT_COUNT; fact++)
        sqlite3_finalize(rows->insert_sums[fact]);
    sqlite3_finalize(rows->insert_stack);
    sqlite3_finalize(rows->insert_tally);
    sqlite3_finalize(rows->insert_counter);
    *rows = (struct window_rows){0};
}

/* printf() would be most of the time that a window of stacks takes to write. */
static char *append_number(char *end, uint64_t number)
{
    int digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    for (int i = digits; i--; number /= 10)
        end[i] = (char)('0' + number % 10);
    return end + digits;
}

static int queue_stack(struct dimensions *dimensions, struct scratch *scratch,
                       const uint32_t *stack, int64_t *id)
{
    enum {
        MAX_FRAME_TEXT = 21
    };
    vec_reserve(&scratch->text, scratch->text.count + (size_t)stack[0] * MAX_FRAME_TEXT + 1);
    char *start = scratch->text.items + scratch->text.count;
    char *end = start;
    for (uint32_t i = 1; i <= stack[0]; i++) {
        int64_t function_id = 0;
        TRY(dimensions_function(dimensions, stack[i], &function_id));
        *end++ = i == 1 ? '[' : ',';
        end = append_number(end, function_id);
    }
    *end++ = ']';
    size_t length = end - start;
    *id = (int64_t)(XXH3_64bits(start, length) >> 1);
    vec_push(&scratch->stacks, (struct stack_text){*id, scratch->text.count, length});
    scratch->text.count += length;
    return 0;
}

static int queue_group(struct dimensions *dimensions, struct scratch *scratch,
                       const struct sum_table *table, const struct sum_group *group)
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
        TRY(queue_stack(dimensions, scratch, sum_group_stack(table, group), &detail));

    sum_group_for_each(row, table, group) {
        struct keyed_row keyed = {{table->level, stream, function, owner, detail, row->bucket}};
        if (table->layout == &FACTS[FACT_EDGE])
            keyed =
                (struct keyed_row){{stream, function, owner, detail, to_function, key->to_offset}};
        else if (table->layout == &FACTS[FACT_RANGE])
            keyed = (struct keyed_row){{stream, function, owner, detail, key->to_offset}};
        keyed.measures = sum_row_measures(row);
        vec_push(&scratch->rows, keyed);
    }
    return 0;
}

static int compare_rows(const void *a, const void *b)
{
    const int64_t *left = a, *right = b;
    for (int i = 0; i < KEY_COLUMNS; i++)
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    return 0;
}

static int compare_stacks(const void *a, const void *b)
{
    int64_t left = ((const struct stack_text *)a)->id, right = ((const struct stack_text *)b)->id;
    return (left > right) - (left < right);
}

static int execute(sqlite3_stmt *statement)
{
    int result = sql_step(statement);
    sqlite3_reset(statement);
    return result;
}

static int write_table(struct window_rows *rows, struct scratch *scratch,
                       const struct sum_table *table)
{
    scratch->rows.count = 0;
    sum_table_for_each(group, table)
        TRY(queue_group(rows->dimensions, scratch, table, group));
    if (!scratch->rows.count)
        return 0;
    qsort(scratch->rows.items, scratch->rows.count, sizeof(struct keyed_row), compare_rows);

    const struct fact_layout *layout = table->layout;
    sqlite3_stmt *insert = rows->insert_sums[layout - FACTS];
    int keys = key_column_count(layout);
    sqlite3_bind_int64(insert, 1, rows->dimensions->window_id);
    vec_for_each(row, &scratch->rows) {
        int parameter = 2;
        for (int i = 0; i < keys; i++)
            sqlite3_bind_int64(insert, parameter++, row->key[i]);
        for (int i = 0; i < layout->reals; i++)
            sqlite3_bind_double(insert, parameter++, row->measures[i]);
        for (int i = 0; i < layout->counts; i++)
            sqlite3_bind_int64(insert, parameter++, measures_counts(layout, row->measures)[i]);
        TRY(execute(insert));
    }
    return 0;
}

static int write_stacks(struct window_rows *rows, struct scratch *scratch)
{
    if (scratch->stacks.count)
        qsort(scratch->stacks.items, scratch->stacks.count, sizeof(struct stack_text),
              compare_stacks);
    sqlite3_stmt *insert = rows->insert_stack;
    sqlite3_bind_int64(insert, 1, rows->dimensions->window_id);
    vec_for_each(stack, &scratch->stacks) {
        if (stack > scratch->stacks.items && stack[-1].id == stack->id)
            continue;
        sqlite3_bind_int64(insert, 2, stack->id);
        sqlite3_bind_text(insert, 3, scratch->text.items + stack->start, (int)stack->length,
                          SQLITE_STATIC);
        TRY(execute(insert));
    }
    return 0;
}

static int write_tally(struct window_rows *rows, uint32_t stream, const char *kind,
                       const char *cause, uint64_t value)
{
    TRY(sql_bind(rows->insert_tally, "llttl", rows->dimensions->window_id,
                 rows->dimensions->streams.items[stream], kind, cause, (int64_t)value));
    return execute(rows->insert_tally);
}

/* `taken` is counted on the way in and `stored` from the rows, so that they check each other. */
static int write_accounts(struct window_rows *rows, const struct window *window)
{
    static const char *const KINDS[] = {"filtered", "lost", "dropped", "note"};
    hashmap_for_each(struct tally, tally, &window->tallies) {
        const struct tally_key *key = &tally->key;
        TRY(write_tally(rows, key->stream, KINDS[key->kind], key->cause, tally->value));
        if (key->stream != STREAM_OF_RUN && key->kind <= TALLY_LOST)
            TRY(write_tally(rows, key->stream, "taken", "", tally->value));
    }

    _cleanup_free_ uint64_t *stored = xcalloc(window->streams.count, sizeof(*stored));
    for (const struct sum_table *table = window->tables; table < window->tables + TABLE_COUNT;
         table++) {
        if (table->level != LEVEL_FUNCTION)
            continue;
        sum_table_for_each(group, table)
            sum_group_for_each(row, table, group)
                stored[group->key.stream] +=
                    measures_counts(table->layout, sum_row_measures(row))[0];
    }

    for (size_t stream = 0; stream < window->streams.count; stream++) {
        const struct stream_sums *sums = &window->streams.items[stream];
        if (sums->added) {
            TRY(write_tally(rows, stream, "taken", "", sums->added));
            TRY(write_tally(rows, stream, "stored", "", stored[stream]));
        }
        if (sums->without_details)
            TRY(write_tally(rows, stream, "note", "without_details", sums->without_details));
        const struct counter_delta *counter = &sums->counter;
        if (counter->count || counter->enabled_ns) {
            TRY(sql_bind(rows->insert_counter, "llldll", rows->dimensions->window_id,
                         rows->dimensions->streams.items[stream], (int64_t)counter->count,
                         counter->scaled, (int64_t)counter->enabled_ns,
                         (int64_t)counter->running_ns));
            TRY(execute(rows->insert_counter));
        }
    }
    return 0;
}

int window_rows_write(struct window_rows *rows, const struct window *window, int64_t run_id,
                      int64_t recorded_ms)
{
    int64_t shorter = 0;
    if (window->tier == TIER_DAY)
        TRY(sql_integer(rows->db, &shorter,
                        "SELECT id FROM windows WHERE run_id = ? AND tier = ? AND first_seq = ?",
                        "lil", run_id, window->tier, window->first_seq));
    if (shorter)
        TRY(windows_delete(rows->db, shorter));
    TRY(sql_run(rows->db,
                "INSERT INTO windows (run_id, tier, first_seq, last_seq, start_ms, end_ms,"
                " duration_ms, recorded_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                "lillllll", run_id, window->tier, window->first_seq, window->last_seq,
                window->start_ms, window->end_ms, window->duration_ms, recorded_ms));
    rows->dimensions->window_id = sqlite3_last_insert_rowid(rows->db);

    _deinit_(scratch_deinit) struct scratch scratch = {0};
    for (int i = 0; i < TABLE_COUNT; i++)
        TRY(write_table(rows, &scratch, &window->tables[i]));
    TRY(write_stacks(rows, &scratch));
    return write_accounts(rows, window);
}
