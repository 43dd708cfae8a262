#include "cli/sampling/filter_options.h"

static const struct option_spec OPTIONS[] = {
    {"mode", 0, "user|kernel", "Only samples of user code, or of the kernel", filter_parse_mode},
    {"cpu", 0, "LIST", "Only these CPUs, as in 0-3,8", filter_parse_cpus},
    {"tid", 0, "LIST", "Only these thread ids", filter_parse_tids},
    {"thread", 0, "NAME", "Only threads of this name; may be repeated", filter_parse_thread},
    {"min-latency", 0, "CYCLES", "Only IBS fetches and load misses that took at least this long",
     filter_parse_min_latency},
    {"max-latency", 0, "CYCLES", "Drop IBS fetches and load misses that took longer",
     filter_parse_max_latency},
    {"min-op-latency", 0, "CYCLES",
     "Only IBS ops that waited this long from completion to retirement",
     filter_parse_min_op_latency},
    {"mmio", 0, NULL, "Only IBS ops on uncacheable or write-combining memory", filter_parse_mmio},
    {0},
};

struct option_set record_filter_options(struct record_filter *filter)
{
    return (struct option_set){"Drop samples before they are summed", OPTIONS, filter};
}
