/*
 * The whole import of arbitrary bytes, through the real locator. The aggregator is replaced at link
 * time by one that keeps nothing, since a database for each input would take nearly all the time.
 * Every aggregator function that import or the locator calls must be defined here.
 */
#include <sys/mman.h>

#include "daemon/aggregate/aggregator.h"
#include "daemon/perfdata/import.h"
#include "daemon/perfdata/scratch.h"
#include "daemon/sources/filter.h"
#include "lib/util/cleanup.h"
#include "tests/fuzz/fuzz.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

int aggregator_create(const struct aggregator_options *options, struct catalog *catalog,
                      struct aggregator **out)
{
    *out = NULL;
    return 0;
}

void aggregator_destroy(struct aggregator *aggregator)
{
}

uint16_t aggregator_stream(struct aggregator *aggregator, const struct stream_info *info)
{
    return 1;
}

void aggregator_missing_source(struct aggregator *aggregator, const char *source,
                               const char *reason)
{
}

void aggregator_set_run(struct aggregator *aggregator, const struct run_info *run)
{
}

void aggregator_add(struct aggregator *aggregator, const struct located_sample *located)
{
}

void aggregator_tally(struct aggregator *aggregator, uint16_t stream, enum tally_kind kind,
                      const char *cause, uint64_t amount)
{
}

bool aggregator_close_window(struct aggregator *aggregator, struct instant now)
{
    return true;
}

int aggregator_wait(struct aggregator *aggregator)
{
    return 0;
}

int aggregator_finish(struct aggregator *aggregator, struct instant now)
{
    return 0;
}

bool aggregator_wants_details(const struct aggregator *aggregator)
{
    return true;
}

static int ignore_progress(const struct import_totals *totals, void *context)
{
    return 0;
}

/* NOLINTEND(misc-unused-parameters) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_close_ int fd = memfd_create("perf.data", MFD_CLOEXEC);
    struct record_filter filter = {0};
    if (fd < 0 || scratch_write(fd, data, size) < 0 ||
        (size % 16 == 1 && filter_parse_thread("app", &filter) < 0))
        abort();
    struct import_options options = {
        .name = "input",
        .db_path = "/dev/null/none",
        .filter = &filter,
        .window_ms = 10000,
        .progress = ignore_progress,
    };
    struct import_totals totals;
    import_recording(fd, &options, &totals);
    return 0;
}
