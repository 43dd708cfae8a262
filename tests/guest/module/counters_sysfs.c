/* /sys/bus/event_source/devices/cpu as on an AMD host, and the generic events behind it. */
#include "model.h"

#define TEXT_FILE(file, text)                                                            \
    (&(struct perf_pmu_events_attr){                                                     \
        .attr = {.attr = {.name = (file), .mode = 0444}, .show = perf_event_sysfs_show}, \
        .event_str = (text),                                                             \
    }                                                                                    \
          .attr.attr)

static struct attribute *format_files[] = {
    TEXT_FILE("event", "config:0-7,32-35"), TEXT_FILE("umask", "config:8-15"),
    TEXT_FILE("edge", "config:18"),         TEXT_FILE("inv", "config:23"),
    TEXT_FILE("cmask", "config:24-31"),     NULL,
};

static struct attribute *event_files[] = {
    TEXT_FILE("cpu-cycles", "event=0x76"),
    TEXT_FILE("instructions", "event=0xc0"),
    TEXT_FILE("cache-references", "event=0x60,umask=0xff"),
    TEXT_FILE("cache-misses", "event=0x64,umask=0x09"),
    TEXT_FILE("branch-instructions", "event=0xc2"),
    TEXT_FILE("branch-misses", "event=0xc3"),
    TEXT_FILE("stalled-cycles-frontend", "event=0xa9"),
    NULL,
};

static struct attribute *caps_files[] = {
    TEXT_FILE("max_precise", "0"),
    TEXT_FILE("branches", __stringify(PLANT_STACK_DEPTH)),
    NULL,
};

static const struct attribute_group *sysfs_folders[] = {
    &(struct attribute_group){.name = "format", .attrs = format_files},
    &(struct attribute_group){.name = "events", .attrs = event_files},
    &(struct attribute_group){.name = "caps", .attrs = caps_files},
    NULL,
};

const struct attribute_group **counters_sysfs(bool branch_stacks)
{
    if (!branch_stacks)
        caps_files[1] = NULL;
    return sysfs_folders;
}

/* 0 if AMD has no such event. */
u64 generic_event_code(u64 id)
{
    static const u64 codes[PERF_COUNT_HW_MAX] = {
        [PERF_COUNT_HW_CPU_CYCLES] = 0x76,
        [PERF_COUNT_HW_INSTRUCTIONS] = 0xc0,
        [PERF_COUNT_HW_CACHE_REFERENCES] = 0xff60,
        [PERF_COUNT_HW_CACHE_MISSES] = 0x964,
        [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 0xc2,
        [PERF_COUNT_HW_BRANCH_MISSES] = 0xc3,
        [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = 0xa9,
    };

    return id < PERF_COUNT_HW_MAX ? codes[id] : 0;
}
