/*
 * Starts the kernel's own IBS driver. Its code is in every kernel, but its set-up was discarded
 * after boot, when CPUID showed no IBS.
 */
#include "model.h"

/* The layout of two private types in arch/x86/events/amd/ibs.c, the same in 6.1 and 6.12. */
struct driver_cpu {
    struct perf_event *event;
    unsigned long state;
};

struct driver {
    struct pmu pmu;
    unsigned int msr;
    u64 config_mask, count_mask, enable_mask, valid_mask, max_period;
    unsigned long offset_mask;
    int offset_max;
    unsigned int count_reset_broken : 1, ignore_zero_address : 1;
    struct driver_cpu __percpu *cpus;
};

static struct driver *drivers[PLANT_OP + 1];
static int (*driver_event_init)(struct perf_event *event);
static int (*driver_nmi_handler)(unsigned int type, struct pt_regs *regs);
static int (*driver_forward)(struct perf_event *event);

int ibs_driver_interrupt(struct pt_regs *regs)
{
    return driver_nmi_handler(0, regs);
}

struct perf_event *ibs_driver_event(enum plant_source source)
{
    return this_cpu_ptr(drivers[source]->cpus)->event;
}

/* A precise core event becomes an IBS op event. */
int ibs_driver_forward(struct perf_event *event)
{
    return driver_forward ? driver_forward(event) : -EOPNOTSUPP;
}

static int counted_event_init(struct perf_event *event)
{
    int error = driver_event_init(event);

    if (!error)
        tally_open_event(event);
    return error;
}

static int register_pmu(struct driver *driver, const char *name, const char *groups,
                        const char *optional_groups)
{
    driver->cpus = alloc_percpu(struct driver_cpu);
    driver->pmu.attr_groups = kernel_symbol(groups);
    driver->pmu.attr_update = kernel_symbol(optional_groups);
    if (!driver->cpus || !driver->pmu.attr_groups || !driver->pmu.attr_update)
        return -ENOENT;
    driver_event_init = driver->pmu.event_init;
    driver->pmu.event_init = counted_event_init;
    return perf_pmu_register(&driver->pmu, name, -1);
}

static int set_driver_caps(u32 word)
{
    u32 *variable = kernel_symbol("ibs_caps");

    if (!variable)
        return -ENOENT;
    *variable = word;
    return get_ibs_caps() == word ? 0 : -EINVAL;
}

int ibs_driver_init(u32 word)
{
    struct driver *fetch = drivers[PLANT_FETCH] = kernel_symbol("perf_ibs_fetch");
    struct driver *op = drivers[PLANT_OP] = kernel_symbol("perf_ibs_op");
    u8 family = boot_cpu_data.x86;

    driver_nmi_handler = kernel_symbol("perf_ibs_nmi_handler");
    driver_forward = kernel_symbol("forward_event_to_ibs");
    if (!fetch || !op || !driver_nmi_handler || !driver_forward)
        return -ENOENT;
    if (op->msr != MSR_AMD64_IBSOPCTL || op->offset_max != MSR_AMD64_IBSOP_REG_COUNT) {
        pr_err("pmu_model: struct perf_ibs has changed; update struct driver\n");
        return -EINVAL;
    }

    fetch->count_reset_broken = family >= 0x16 && family <= 0x18;
    fetch->ignore_zero_address = family == 0x19 && boot_cpu_data.x86_model < 0x10;
    if (word & IBS_CAPS_OPCNT)
        op->config_mask |= IBS_OP_CNT_CTL;
    if (word & IBS_CAPS_OPCNTEXT) {
        op->max_period |= IBS_OP_MAX_CNT_EXT_MASK;
        op->config_mask |= IBS_OP_MAX_CNT_EXT_MASK;
        op->count_mask |= IBS_OP_MAX_CNT_EXT_MASK;
    }
    if (word & IBS_CAPS_ZEN4) {
        fetch->config_mask |= IBS_FETCH_L3MISSONLY;
        op->config_mask |= IBS_OP_L3MISSONLY;
    }

    return set_driver_caps(word)
               ?: register_pmu(fetch, "ibs_fetch", "fetch_attr_groups", "fetch_attr_update")
               ?: register_pmu(op, "ibs_op", "empty_attr_groups", "op_attr_update");
}
