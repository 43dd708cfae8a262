/* The whole import of arbitrary bytes, through the real locator into a database in memory. */
#include <sys/mman.h>

#include "daemon/perfdata/import.h"
#include "daemon/perfdata/scratch.h"
#include "daemon/sources/filter.h"
#include "lib/util/cleanup.h"
#include "tests/fuzz/fuzz.h"

static int ignore_progress(const struct import_totals *totals, void *context)
{
    (void)totals;
    (void)context;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_close_ int fd = memfd_create("perf.data", MFD_CLOEXEC);
    struct record_filter filter = {0};
    if (fd < 0 || scratch_write(fd, data, size) < 0 ||
        (size % 16 == 1 && filter_parse_thread("app", &filter) < 0))
        abort();
    struct import_options options = {
        .name = "input",
        .db_path = ":memory:",
        .filter = &filter,
        .window_ms = 10000,
        .progress = ignore_progress,
    };
    struct import_totals totals;
    import_recording(fd, &options, &totals);
    return 0;
}
