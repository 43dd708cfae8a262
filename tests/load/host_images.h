/* The model's images as real ELF files, and its processes as the events that a locator is told. */
#pragma once

#include "daemon/processes/locator.h"
#include "tests/load/host_model.h"

#define MODEL_HEAP_START UINT64_C(0x600000000000)
#define MODEL_HEAP_SIZE (UINT64_C(1) << 30)

/* Writes a file for each image into `folder`, and starts a process for each container. */
int host_images_install(const struct host_model *model, const char *folder,
                        struct locator *locator);

static inline uint32_t host_images_pid(uint32_t container)
{
    return 1000 + container * MODEL_THREADS;
}

static inline uint64_t host_images_cgroup(uint32_t container)
{
    return 100 + container;
}

/* Where the place lies in that container's process. Each has its own load addresses. */
uint64_t host_images_address(const struct host_model *model, uint32_t container,
                             struct model_place place);
