/* What to sample and count, as flags or the config file say it. All zero asks for the defaults. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum source {
    SOURCE_TIME,
    SOURCE_IBS_FETCH,
    SOURCE_IBS_OP,
    SOURCE_LBR,
    SOURCE_COUNTERS,
    SOURCE_COUNT,
    SOURCE_EVENT = SOURCE_COUNT, /* an event named with -e; it cannot be listed as a source */
};

struct source_list {
    bool given; /* if not: all that the host has */
    bool named[SOURCE_COUNT];
};

enum toggle {
    TOGGLE_DEFAULT,
    TOGGLE_ON,
    TOGGLE_OFF,
};

struct ibs_options {
    enum toggle cnt_ctl; /* op: count ops (the default) or cycles */
    enum toggle rand_en; /* fetch: randomise the period (the default) */
    bool l3missonly;     /* both */
    int64_t ldlat;       /* op: 128 to 2048 cycles */
    int64_t fetchlat;    /* fetch: 128 to 1920 cycles */
};

enum {
    DEFAULT_MIN_PERIOD = 1000
};

/* The lists end with NULL, or are NULL. A plan copies what it needs of them. */
struct sampling_request {
    bool daemon; /* its lower rates, and its care for isolated CPUs and the IBS hazard */
    struct source_list sources;
    const char *const *sampled; /* -e; each item may be a comma-separated list */
    const char *const *counted; /* --count; likewise */
    const char *const *cgroups; /* to count as well: paths below the cgroup root */

    /* Samples a second for each busy CPU: the source's own rate, else -F, else its default. */
    int64_t frequency;
    int64_t rates[SOURCE_COUNT + 1]; /* by enum source, SOURCE_EVENT too */
    int64_t min_period;

    struct ibs_options ibs;
    bool isolated_cpus;    /* the daemon uses isolated and nohz_full CPUs too */
    bool allow_ibs_hazard; /* the daemon uses IBS even where ibs_hazard() holds */
};

/* "time", "ibs-fetch", "ibs-op", "lbr", "counters" or "event" */
const char *source_name(enum source source);

/* These two fit option_spec.parse. */
/* Adds "time,ibs-op" to a struct source_list. "all" restores the default; "none" names none. */
int source_list_parse(const char *text, void *list);
/* yes or no, into an enum toggle. */
int toggle_parse(const char *text, void *toggle);

/* The rate that the request gives this source. */
int64_t request_rate(const struct sampling_request *request, enum source source);
