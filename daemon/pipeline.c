#include "daemon/pipeline.h"

#include <malloc.h>

#include "lib/util/clock.h"
#include "lib/util/error.h"

enum {
    OWN_MAPPING_SIZE = 256 << 10
};

int pipeline_init(struct pipeline *pipeline, const struct aggregator_options *aggregator_options,
                  const struct locator_options *locator_options)
{
    /* By default glibc raises this as large blocks are freed, and then keeps their memory. */
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_SIZE);
    *pipeline = (struct pipeline){.catalog = catalog_create()};
    TRY(aggregator_create(aggregator_options, pipeline->catalog, &pipeline->aggregator));
    return locator_create(locator_options, pipeline->catalog, pipeline->aggregator,
                          &pipeline->locator);
}

void pipeline_deinit(struct pipeline *pipeline)
{
    if (pipeline->locator)
        locator_destroy(pipeline->locator);
    aggregator_destroy(pipeline->aggregator);
    catalog_destroy(pipeline->catalog);
    *pipeline = (struct pipeline){0};
}

struct instant instant_now(void)
{
    return (struct instant){clock_wall_ms(), clock_monotonic_ms()};
}
