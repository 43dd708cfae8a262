/* The stages that live and imported samples share: locate, sum, write. */
#pragma once

#include "daemon/aggregate/aggregator.h"
#include "daemon/processes/locator.h"

struct pipeline {
    struct catalog *catalog;
    struct aggregator *aggregator;
    struct locator *locator;
};

int pipeline_init(struct pipeline *pipeline, const struct aggregator_options *aggregator_options,
                  const struct locator_options *locator_options);
/* Accepts a zeroed or half-built pipeline. */
void pipeline_deinit(struct pipeline *pipeline);

struct instant instant_now(void);
