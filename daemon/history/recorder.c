#include "daemon/history/recorder.h"

#include <malloc.h>

#include "daemon/aggregate/tiers.h"
#include "daemon/history/database.h"
#include "lib/util/error.h"
#include "lib/util/log.h"
#include "lib/util/thread.h"

enum {
    RETRY_SECONDS = 2
};

struct recorder {
    struct catalog *catalog;
    struct history_policy history;
    struct tiers tiers;
    struct ledger *ledger;
    struct hashmap sightings; /* since the last minute ended */

    struct database database; /* the writing thread's */
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;  /* for all that follows */
    pthread_cond_t wanted; /* the thread waits for this */
    pthread_cond_t tried;
    struct batch *batch;
    bool stopping;
    unsigned failures;
    int last_error;
    struct write_health health;
};

static void batch_destroy(struct batch *batch)
{
    if (!batch)
        return;
    for (int tier = 0; tier < TIER_COUNT; tier++)
        window_destroy(batch->windows[tier]);
    run_description_deinit(&batch->run);
    vec_free(&batch->sightings);
    service_totals_deinit(&batch->service_totals);
    free(batch);
}

static void note_failure(struct recorder *recorder, int error)
{
    struct write_health *health = &recorder->health;
    if (!*health->blocked) {
        health->blocked_since_ms = clock_wall_ms();
        if (recorder->database.mode == WRITE_DAEMON)
            log_warning("keeping samples in memory: %s", error_message());
    }
    snprintf(health->blocked, sizeof(health->blocked), "%s", error_message());
    recorder->last_error = error;
    recorder->failures++;
}

static void note_success(struct recorder *recorder)
{
    if (*recorder->health.blocked && recorder->database.mode == WRITE_DAEMON)
        log_info("writing to %s again", recorder->database.path);
    recorder->health = (struct write_health){
        .written_until_ms = recorder->batch->windows[TIER_FINEST]->end_ms,
        .run_id = recorder->database.run_id,
        .held_ms = recorder->database.grace.until_ms - recorder->database.recorded_ms,
    };
    memcpy(recorder->health.held_loss, recorder->database.grace.loss, GRACE_TEXT_SIZE);
    batch_destroy(TAKE_PTR(recorder->batch));
}

static void *write_batches(void *argument)
{
    struct recorder *recorder = argument;
    pthread_setname_np(pthread_self(), "writer");
    pthread_mutex_lock(&recorder->lock);
    while (!recorder->stopping) {
        /* An atomic run cannot try again: the failure took its earlier windows with it. */
        if (!recorder->batch || (recorder->failures && recorder->database.mode == WRITE_ATOMIC)) {
            pthread_cond_wait(&recorder->wanted, &recorder->lock);
            continue;
        }
        const struct batch *batch = recorder->batch;
        bool ends_hour = batch->windows[TIER_HOUR];
        pthread_mutex_unlock(&recorder->lock);
        int result = database_write(&recorder->database, batch);
        pthread_mutex_lock(&recorder->lock);

        if (result < 0)
            note_failure(recorder, result);
        else
            note_success(recorder);
        pthread_cond_broadcast(&recorder->tried);
        if (result < 0 && !recorder->stopping) {
            struct timespec retry = {clock_monotonic_ms() / MS_PER_SECOND + RETRY_SECONDS, 0};
            pthread_cond_clockwait(&recorder->wanted, &recorder->lock, CLOCK_MONOTONIC, &retry);
        } else if (result >= 0 && ends_hour) {
            /* Nothing needs that much memory again for an hour. */
            pthread_mutex_unlock(&recorder->lock);
            malloc_trim(0);
            pthread_mutex_lock(&recorder->lock);
        }
    }
    pthread_mutex_unlock(&recorder->lock);
    return NULL;
}

void recorder_set_history(struct recorder *recorder, const struct history_policy *history)
{
    recorder->history = *history;
}

int recorder_create(const struct recorder_options *options, struct catalog *catalog,
                    struct ledger *ledger, struct recorder **out)
{
    _cleanup_(recorder_destroy) struct recorder *recorder = xmalloc(sizeof(*recorder));
    *recorder = (struct recorder){.catalog = catalog,
                                  .ledger = ledger,
                                  .sightings = HASHMAP_OF(struct sighting),
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .wanted = PTHREAD_COND_INITIALIZER,
                                  .tried = PTHREAD_COND_INITIALIZER};
    if (options->history)
        recorder->history = *options->history;
    tiers_init(&recorder->tiers, catalog, options->history ? &recorder->history : NULL,
               options->start);

    ledger->run.start_ms = options->start.wall_ms;
    ledger_set_run(ledger, options->run);

    enum write_mode mode = options->history  ? WRITE_DAEMON
                           : options->atomic ? WRITE_ATOMIC
                                             : WRITE_EACH_WINDOW;
    TRY(database_init(&recorder->database, options->db_path, mode, catalog));
    int error = thread_start(&recorder->thread, write_batches, recorder);
    if (error)
        return fail(error, "cannot start a thread; raise the limit on tasks");
    recorder->has_thread = true;
    *out = TAKE_PTR(recorder);
    return 0;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    pthread_mutex_lock(&recorder->lock);
    recorder->stopping = true;
    pthread_cond_signal(&recorder->wanted);
    pthread_mutex_unlock(&recorder->lock);
    if (recorder->has_thread)
        pthread_join(recorder->thread, NULL);
    batch_destroy(recorder->batch);
    database_deinit(&recorder->database);
    tiers_deinit(&recorder->tiers);
    hashmap_deinit(&recorder->sightings);
    free(recorder);
}

struct located_sink *recorder_sink(struct recorder *recorder)
{
    return &recorder->tiers.sink;
}

void recorder_set_paused(struct recorder *recorder, bool paused, struct instant now)
{
    tiers_set_paused(&recorder->tiers, paused, now);
}

static void note_sightings(struct recorder *recorder, const struct window *window)
{
    const struct catalog *catalog = recorder->catalog;
    for (int kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
        if (KINDS[kind]->picked_by_weight)
            continue;
        sum_table_for_each(group, window_table(window, kind, LEVEL_FUNCTION)) {
            if (group->step > FOLD_IMAGE)
                continue;
            struct sighting_key key = {
                catalog_fold_owner(catalog, group->key.owner, FOLD_SERVICE),
                catalog_fold_function(catalog, group->key.function, FOLD_IMAGE),
            };
            bool added = false;
            struct sighting *sighting = hashmap_put(&recorder->sightings, &key, &added);
            if (added)
                sighting->first_ms = window->start_ms;
            sighting->last_ms = window->end_ms;
        }
    }
}

static void mark_sighting(const struct sighting *sighting, struct catalog *catalog)
{
    catalog_mark_owner(catalog, sighting->key.service);
    catalog_mark_function(catalog, sighting->key.build);
}

static void mark_batch(const struct batch *batch, struct catalog *catalog)
{
    for (int tier = 0; tier < TIER_COUNT; tier++)
        if (batch->windows[tier])
            window_mark(batch->windows[tier], catalog);
    vec_for_each(sighting, &batch->sightings)
        mark_sighting(sighting, catalog);
}

/* The writer may be at work meanwhile: it reads only the entries of its batch, and those stay. */
static void sweep_catalog(struct recorder *recorder)
{
    tiers_mark(&recorder->tiers);
    hashmap_for_each(struct sighting, sighting, &recorder->sightings)
        mark_sighting(sighting, recorder->catalog);
    if (recorder->batch)
        mark_batch(recorder->batch, recorder->catalog);
    catalog_sweep(recorder->catalog);
}

static void submit_windows(struct recorder *recorder, struct instant now, bool ends_run)
{
    accounts_add(&recorder->tiers.open[TIER_FINEST]->accounts, &recorder->ledger->accounts);
    accounts_deinit(&recorder->ledger->accounts);
    bool clock_stepped = tiers_end_finest(&recorder->tiers, now);

    struct batch *batch = xcalloc(1, sizeof(*batch));
    ledger_copy_run(recorder->ledger, &batch->run);
    batch->history = recorder->history;
    batch->catalog_generation = catalog_generation(recorder->catalog);
    batch->ends_run = ends_run;

    note_sightings(recorder, recorder->tiers.open[TIER_FINEST]);
    service_totals_sum(&batch->service_totals, recorder->tiers.open[TIER_FINEST], &batch->run);
    tiers_close(&recorder->tiers, ends_run || clock_stepped, batch->windows);

    hashmap_for_each(struct sighting, sighting, &recorder->sightings)
        vec_push(&batch->sightings, *sighting);
    if (!recorder->tiers.history || batch->windows[TIER_MINUTE])
        hashmap_clear(&recorder->sightings);
    pthread_mutex_lock(&recorder->lock);
    recorder->batch = batch;
    pthread_mutex_unlock(&recorder->lock);
    pthread_cond_signal(&recorder->wanted);
}

bool recorder_close_window(struct recorder *recorder, struct instant now)
{
    pthread_mutex_lock(&recorder->lock);
    if (catalog_wants_sweep(recorder->catalog))
        sweep_catalog(recorder);
    bool idle = !recorder->batch;
    pthread_mutex_unlock(&recorder->lock);
    if (idle)
        submit_windows(recorder, now, false);
    return idle;
}

int recorder_wait(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    unsigned known_failures = recorder->database.mode == WRITE_ATOMIC ? 0 : recorder->failures;
    pthread_cond_signal(&recorder->wanted);
    while (recorder->batch && recorder->failures == known_failures)
        pthread_cond_wait(&recorder->tried, &recorder->lock);
    int result = recorder->batch ? fail(-recorder->last_error, "%s", recorder->health.blocked) : 0;
    pthread_mutex_unlock(&recorder->lock);
    return result;
}

int recorder_finish(struct recorder *recorder, struct instant now)
{
    TRY(recorder_wait(recorder));
    submit_windows(recorder, now, true);
    return recorder_wait(recorder);
}

int64_t recorder_cpu_ns(const struct recorder *recorder)
{
    clockid_t clock = 0;
    return pthread_getcpuclockid(recorder->thread, &clock) == 0 ? clock_ns(clock) : 0;
}

void recorder_health(struct recorder *recorder, struct write_health *health)
{
    pthread_mutex_lock(&recorder->lock);
    *health = recorder->health;
    pthread_mutex_unlock(&recorder->lock);
}
