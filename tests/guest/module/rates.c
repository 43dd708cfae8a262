/*
 * How fast each event code counts. A write of "CODE HOST TARGET" to /proc/pmu_model/rates plants
 * one, in events a microsecond, while no event is open. TARGET is the rate of an event bound to
 * a task or a cgroup, so that a test can tell whose counts a report shows.
 */
#include "model.h"

#define MAX_RATES 128
#define UNPLANTED_RATE 7
#define USER_TENTHS 9

struct rate {
    u64 code, host, target;
};

static struct rate rates[MAX_RATES];
static unsigned int rate_count;

static struct rate *rate_find(u64 code)
{
    for (unsigned int i = 0; i < rate_count; i++)
        if (rates[i].code == code)
            return &rates[i];
    return NULL;
}

u64 rate_per_us(struct perf_event *event, u64 code)
{
    bool bound = event->attach_state & PERF_ATTACH_TASK || event->cgrp;
    const struct rate *planted = rate_find(code);
    u64 tenths = 0, rate = UNPLANTED_RATE;

    if (planted)
        rate = bound ? planted->target : planted->host;
    tenths += event->attr.exclude_user ? 0 : USER_TENTHS;
    tenths += event->attr.exclude_kernel ? 0 : 10 - USER_TENTHS;
    return rate * tenths / 10;
}

static ssize_t rates_write(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
    char line[80] = "";
    struct rate rate, *place;

    if (size >= sizeof(line) || copy_from_user(line, text, size) ||
        sscanf(line, "%llx %llu %llu", &rate.code, &rate.host, &rate.target) != 3)
        return -EINVAL;

    place = rate_find(rate.code);
    if (!place && rate_count < MAX_RATES)
        place = &rates[rate_count++];
    if (place)
        *place = rate;
    return place ? (ssize_t)size : -ENOSPC;
}

int rates_init(struct proc_dir_entry *folder)
{
    static const struct proc_ops operations = {.proc_write = rates_write};

    return proc_create("rates", 0200, folder, &operations) ? 0 : -ENOMEM;
}
