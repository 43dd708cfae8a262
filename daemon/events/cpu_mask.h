/* A set of CPU numbers, copied by value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_CPUS = 8192 /* the kernel's own limit */
};

struct cpu_mask {
    uint64_t words[MAX_CPUS / 64];
};

static inline bool cpu_mask_has(const struct cpu_mask *mask, int cpu)
{
    return cpu >= 0 && cpu < MAX_CPUS && (mask->words[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpu_mask_add(struct cpu_mask *mask, int cpu)
{
    mask->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

/* The lowest member above `after`, or -1. */
int cpu_mask_next(const struct cpu_mask *mask, int after);

#define cpu_mask_for_each(cpu, mask) \
    for (int cpu = cpu_mask_next(mask, -1); cpu >= 0; cpu = cpu_mask_next(mask, cpu))

/* The kernel's list format, "1,4-5"; "" is the empty set. */
int cpu_mask_parse(const char *text, struct cpu_mask *mask);
/* The same format, in a new string. */
char *cpu_mask_format(const struct cpu_mask *mask);
int cpu_mask_count(const struct cpu_mask *mask);
void cpu_mask_unite(struct cpu_mask *mask, const struct cpu_mask *other);
void cpu_mask_intersect(struct cpu_mask *mask, const struct cpu_mask *other);
void cpu_mask_subtract(struct cpu_mask *mask, const struct cpu_mask *other);
