#include "daemon/aggregate/aggregator.h"

#include <assert.h>

#include "daemon/aggregate/tiers.h"
#include "daemon/history/writer.h"
#include "lib/util/error.h"
#include "lib/util/text.h"

struct kept_text {
    struct digest key;
    char *text;
};

struct aggregator {
    struct catalog *catalog;
    struct history_policy history;
    struct tiers tiers;
    struct writer *writer;
    struct run_description run;
    char random_uid[33];
    struct hashmap texts;
    struct hashmap sightings; /* since the last minute ended */
};

/* Equal text gives the same pointer. */
static const char *keep(struct aggregator *aggregator, const char *text)
{
    if (!text)
        return NULL;
    struct digest digest = hash_text(text);
    struct kept_text *kept = hashmap_put(&aggregator->texts, &digest, NULL);
    if (!kept->text)
        kept->text = text_clean(text);
    return kept->text;
}

static const char *keep_or_empty(struct aggregator *aggregator, const char *text)
{
    return keep(aggregator, text ? text : "");
}

void aggregator_set_run(struct aggregator *aggregator, const struct run_info *run)
{
    struct run_info *info = &aggregator->run.info;
    *info = *run;
    info->uid = run->uid ? keep(aggregator, run->uid) : aggregator->random_uid;
    info->kind = keep_or_empty(aggregator, run->kind);
    info->target = keep_or_empty(aggregator, run->target);
    info->host = keep_or_empty(aggregator, run->host);
    const char **optional[] = {&info->boot_id,    &info->kernel,   &info->arch,
                               &info->cpu_vendor, &info->cpu_name, &info->microcode};
    for (size_t i = 0; i < ARRAY_SIZE(optional); i++)
        *optional[i] = keep(aggregator, *optional[i]);
}

void aggregator_set_history(struct aggregator *aggregator, const struct history_policy *history)
{
    aggregator->history = *history;
}

int aggregator_create(const struct aggregator_options *options, struct catalog *catalog,
                      struct aggregator **out)
{
    _cleanup_(aggregator_destroy) struct aggregator *aggregator = xcalloc(1, sizeof(*aggregator));
    aggregator->catalog = catalog;
    aggregator->texts = HASHMAP_OF(struct kept_text);
    aggregator->sightings = HASHMAP_OF(struct sighting);
    if (options->history)
        aggregator->history = *options->history;
    tiers_init(&aggregator->tiers, catalog, options->history ? &aggregator->history : NULL,
               options->start);

    for (size_t i = 0; i < 4; i++)
        snprintf(aggregator->random_uid + 8 * i, 9, "%08x", arc4random());
    aggregator->run.start_ms = options->start.wall_ms;
    aggregator_set_run(aggregator, options->run);

    enum write_mode mode = options->history  ? WRITE_DAEMON
                           : options->atomic ? WRITE_ATOMIC
                                             : WRITE_EACH_WINDOW;
    TRY(writer_create(options->db_path, mode, catalog, &aggregator->writer));
    *out = TAKE_PTR(aggregator);
    return 0;
}

void aggregator_destroy(struct aggregator *aggregator)
{
    if (!aggregator)
        return;
    writer_destroy(aggregator->writer);
    tiers_deinit(&aggregator->tiers);
    vec_free(&aggregator->run.streams);
    vec_free(&aggregator->run.missing);
    hashmap_for_each(struct kept_text, kept, &aggregator->texts)
        free(kept->text);
    hashmap_deinit(&aggregator->texts);
    hashmap_deinit(&aggregator->sightings);
    free(aggregator);
}

uint16_t aggregator_stream(struct aggregator *aggregator, const struct stream_info *info)
{
    struct stream_info kept = {
        keep_or_empty(aggregator, info->source), keep_or_empty(aggregator, info->event),
        keep_or_empty(aggregator, info->filter), info->unscalable,
        keep_or_empty(aggregator, info->role),   keep_or_empty(aggregator, info->counter_group),
        keep_or_empty(aggregator, info->scope),  keep_or_empty(aggregator, info->scope_name),
    };
    vec_for_each(stream, &aggregator->run.streams) {
        if (stream->source == kept.source && stream->event == kept.event &&
            stream->filter == kept.filter && stream->unscalable == kept.unscalable &&
            stream->role == kept.role && stream->counter_group == kept.counter_group &&
            stream->scope == kept.scope && stream->scope_name == kept.scope_name)
            return stream - aggregator->run.streams.items + 1;
    }
    assert(aggregator->run.streams.count < UINT16_MAX);
    vec_push(&aggregator->run.streams, kept);
    return aggregator->run.streams.count;
}

void aggregator_missing_source(struct aggregator *aggregator, const char *source,
                               const char *reason)
{
    struct missing_source missing = {keep(aggregator, source), keep(aggregator, reason)};
    aggregator->run.missing_changed = true;
    vec_for_each(known, &aggregator->run.missing) {
        if (known->source == missing.source) {
            *known = missing;
            return;
        }
    }
    vec_push(&aggregator->run.missing, missing);
}

bool aggregator_wants_details(const struct aggregator *aggregator)
{
    return aggregator->tiers.next_details_stand_for != 0;
}

void aggregator_add(struct aggregator *aggregator, const struct located_sample *located)
{
    tiers_add(&aggregator->tiers, located);
}

void aggregator_tally(struct aggregator *aggregator, uint16_t stream, enum tally_kind kind,
                      const char *cause, uint64_t amount)
{
    if (amount)
        window_tally(aggregator->tiers.open[TIER_FINEST], &(struct tally_key){cause, stream, kind},
                     amount);
}

void aggregator_count(struct aggregator *aggregator, uint16_t stream,
                      const struct counter_delta *delta)
{
    counter_delta_add(&window_stream(aggregator->tiers.open[TIER_FINEST], stream)->counter, delta);
}

static void note_sightings(struct aggregator *aggregator, const struct window *window)
{
    const struct catalog *catalog = aggregator->catalog;
    for (int i = 0; i < TABLE_COUNT; i++) {
        if (window->tables[i].level != LEVEL_FUNCTION)
            continue;
        sum_table_for_each(group, &window->tables[i]) {
            if (group->step > FOLD_IMAGE)
                continue;
            struct sighting_key key = {
                catalog_fold_owner(catalog, group->key.owner, FOLD_IMAGE),
                catalog_fold_function(catalog, group->key.function, FOLD_IMAGE),
            };
            bool added = false;
            struct sighting *sighting = hashmap_put(&aggregator->sightings, &key, &added);
            if (added)
                sighting->first_ms = window->start_ms;
            sighting->last_ms = window->end_ms;
        }
    }
}

static void sweep_catalog(struct aggregator *aggregator)
{
    tiers_mark(&aggregator->tiers);
    hashmap_for_each(struct sighting, sighting, &aggregator->sightings) {
        catalog_mark_owner(aggregator->catalog, sighting->key.service);
        catalog_mark_function(aggregator->catalog, sighting->key.build);
    }
    catalog_sweep(aggregator->catalog);
}

/* The writer is idle, so nobody else is reading the catalog. */
static void submit_windows(struct aggregator *aggregator, struct instant now, bool ends_run)
{
    bool clock_stepped = tiers_end_finest(&aggregator->tiers, now);
    if (catalog_wants_sweep(aggregator->catalog))
        sweep_catalog(aggregator);

    struct batch *batch = xcalloc(1, sizeof(*batch));
    batch->run.info = aggregator->run.info;
    batch->run.start_ms = aggregator->run.start_ms;
    vec_for_each(stream, &aggregator->run.streams)
        vec_push(&batch->run.streams, *stream);
    vec_for_each(missing, &aggregator->run.missing)
        vec_push(&batch->run.missing, *missing);
    batch->run.missing_changed = aggregator->run.missing_changed;
    aggregator->run.missing_changed = false;
    batch->history = aggregator->history;
    batch->catalog_generation = catalog_generation(aggregator->catalog);
    batch->ends_run = ends_run;

    note_sightings(aggregator, aggregator->tiers.open[TIER_FINEST]);
    tiers_close(&aggregator->tiers, ends_run || clock_stepped, batch->windows);

    hashmap_for_each(struct sighting, sighting, &aggregator->sightings)
        vec_push(&batch->sightings, *sighting);
    if (!aggregator->tiers.history || batch->windows[TIER_MINUTE])
        hashmap_clear(&aggregator->sightings);
    writer_submit(aggregator->writer, batch);
}

bool aggregator_close_window(struct aggregator *aggregator, struct instant now)
{
    if (!writer_is_idle(aggregator->writer))
        return false;
    submit_windows(aggregator, now, false);
    return true;
}

int aggregator_wait(struct aggregator *aggregator)
{
    return writer_wait(aggregator->writer);
}

int aggregator_finish(struct aggregator *aggregator, struct instant now)
{
    TRY(writer_wait(aggregator->writer));
    submit_windows(aggregator, now, true);
    return writer_wait(aggregator->writer);
}

void aggregator_health(struct aggregator *aggregator, struct write_health *health)
{
    writer_health(aggregator->writer, health);
}
