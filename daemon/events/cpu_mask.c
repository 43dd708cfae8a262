#include "daemon/events/cpu_mask.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/util/alloc.h"
#include "lib/util/error.h"

int cpu_mask_next(const struct cpu_mask *mask, int after)
{
    for (int cpu = after + 1; cpu < MAX_CPUS; cpu = (cpu | 63) + 1) {
        uint64_t rest = mask->words[cpu / 64] >> (cpu % 64);
        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

static long read_cpu(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return -1;
    char *end = NULL;
    long cpu = strtol(*text, &end, 10);
    *text = end;
    return cpu < MAX_CPUS ? cpu : -1;
}

int cpu_mask_parse(const char *text, struct cpu_mask *mask)
{
    struct cpu_mask parsed = {0};
    for (const char *at = text; *at; at += *at == ',') {
        long first = read_cpu(&at);
        long last = first;
        if (*at == '-') {
            at++;
            last = read_cpu(&at);
        }
        if (first < 0 || last < first || (*at && *at != ','))
            return fail_usage("'%s' is not a list of CPUs below %d, such as 1,4-5", text, MAX_CPUS);
        for (long cpu = first; cpu <= last; cpu++)
            cpu_mask_add(&parsed, (int)cpu);
    }
    *mask = parsed;
    return 0;
}

char *cpu_mask_format(const struct cpu_mask *mask)
{
    char *text = xcalloc(cpu_mask_count(mask) + 1, sizeof(",8191"));
    char *end = text;
    cpu_mask_for_each(cpu, mask) {
        if (!cpu_mask_has(mask, cpu - 1))
            end += sprintf(end, end == text ? "%d" : ",%d", cpu);
        else if (!cpu_mask_has(mask, cpu + 1))
            end += sprintf(end, "-%d", cpu);
    }
    return text;
}

int cpu_mask_count(const struct cpu_mask *mask)
{
    int count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(mask->words); i++)
        count += __builtin_popcountll(mask->words[i]);
    return count;
}

void cpu_mask_unite(struct cpu_mask *mask, const struct cpu_mask *other)
{
    for (size_t i = 0; i < ARRAY_SIZE(mask->words); i++)
        mask->words[i] |= other->words[i];
}

void cpu_mask_intersect(struct cpu_mask *mask, const struct cpu_mask *other)
{
    for (size_t i = 0; i < ARRAY_SIZE(mask->words); i++)
        mask->words[i] &= other->words[i];
}

void cpu_mask_subtract(struct cpu_mask *mask, const struct cpu_mask *other)
{
    for (size_t i = 0; i < ARRAY_SIZE(mask->words); i++)
        mask->words[i] &= ~other->words[i];
}
