#include "cli/diff/metric.h"

#include <ctype.h>

#include "lib/query/report.h"
#include "lib/util/error.h"
#include "lib/util/parse.h"
#include "lib/util/text.h"

#define EVENT_RANKS "total(weight), 0, 0"
#define OP_RANKS "total(weight), total(weighted_latency), total(weighted_mispredicts)"

static const struct metric METRICS[] = {
    {"hot", SUMS_EVENTS, NULL, "selected_events", "weight", "samples", EVENT_RANKS},
    {"why", SUMS_EVENTS, NULL, "selected_events", "weight", "samples", EVENT_RANKS},
    {"frontend", SUMS_FETCHES, "cycles of fetch latency", "selected_fetches", "weighted_latency",
     "iif(bucket, samples, 0)", "total(weight), total(weighted_latency), 0"},
    {"memory", SUMS_OPS, "cycles of load latency", "selected_ops", "weighted_latency",
     "load_misses", OP_RANKS},
    {"branches", SUMS_OPS, "mispredicts", "selected_ops", "weighted_mispredicts", "mispredicts",
     OP_RANKS},
    {"edges", SUMS_EDGES, "weighted branches", "selected_edges", "weight", "count", EVENT_RANKS},
    {"counters", SUMS_COUNTERS, "events"},
    {"topdown", SUMS_COUNTERS, "percent of the slots"},
};

int metric_find(const char *report, const struct metric **metric)
{
    int index = parse_choice(report, REPORT_NAMES);
    if (index < 0)
        return fail_within(index, "--report");
    for (*metric = METRICS; *metric < METRICS + ARRAY_SIZE(METRICS); (*metric)++)
        if (text_equal((*metric)->report, REPORT_NAMES[index]))
            return 0;
    return fail_usage("the %s report holds no costs to compare; run 'stallscope report %s' on "
                      "each side",
                      REPORT_NAMES[index], REPORT_NAMES[index]);
}

static size_t suffix_length(const char *text)
{
    static const char *const NUMBERED[] = {".part.", ".isra.",   ".constprop.",   ".lto_priv.",
                                           ".llvm.", ".__uniq.", ".specialized.", ".__part."};
    static const char *const PLAIN[] = {".cold", ".localalias", ".warm"};
    if (text_starts_with(text, " [clone .") && strchr(text, ']'))
        return strchr(text, ']') + 1 - text;
    size_t length = 0;
    for (size_t i = 0; i < ARRAY_SIZE(NUMBERED); i++)
        if (text_starts_with(text, NUMBERED[i]) &&
            isdigit((unsigned char)text[strlen(NUMBERED[i])]))
            length = strlen(NUMBERED[i]) - 1;
    for (size_t i = 0; i < ARRAY_SIZE(PLAIN); i++)
        if (text_starts_with(text, PLAIN[i]))
            length = strlen(PLAIN[i]);
    if (length && text[length] == '.' && isdigit((unsigned char)text[length + 1]))
        length += 1 + strspn(text + length + 1, "0123456789");
    return strchr(". ", text[length]) ? length : 0;
}

char *name_without_suffixes(const char *function)
{
    char *name = xstrdup(function);
    char *end = name;
    for (const char *at = function; *at;) {
        size_t length = at > function && (*at == '.' || *at == ' ') ? suffix_length(at) : 0;
        if (length)
            at += length;
        else
            *end++ = *at++;
    }
    *end = '\0';
    return name;
}
