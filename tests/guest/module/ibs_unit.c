/* The fetch and op sampling units of each CPU, as the driver sees them through their MSRs. */
#include "model.h"

#define FETCHES_PER_US 750
#define OPS_PER_US 4500
#define COUNT_STEP 16

#define FETCH_COUNT GENMASK_ULL(31, 16)
#define FETCH_RESULTS \
    (GENMASK_ULL(47, 32) | GENMASK_ULL(56, 50) | BIT_ULL(58) | GENMASK_ULL(63, 60))
#define FETCH_L3_MISS BIT_ULL(61)
#define OP_COUNT GENMASK_ULL(58, 32)
#define OP_L2_MISS BIT_ULL(20)
#define OP_DATA_SOURCE (GENMASK_ULL(2, 0) | GENMASK_ULL(7, 6))
#define PHYSICAL_ADDRESS 0x7654321000ULL

/* Unplanted code: a completed fetch of 5 cycles from a 4K page, and a plain op. */
static const struct plant_fetch ordinary_fetch = {.control =
                                                      5ULL << 32 | BIT_ULL(50) | BIT_ULL(52)};
static const struct plant_op ordinary_op = {.data = 12 << 16 | 3};

struct unit {
    u64 control;
    u64 started;  /* when the count was 0 */
    u64 lateness; /* of the pending sample, credited to the next period */
    bool latched;
    bool was_read; /* the driver took the sample, instead of chaining another period */
    struct perf_event *event;
    u64 period;
};

struct ibs_cpu {
    struct unit units[PLANT_OP + 1];
    u64 registers[MSR_AMD64_IBSOPDATA4 - MSR_AMD64_IBSFETCHCTL + 1];
};

static DEFINE_PER_CPU(struct ibs_cpu, ibs_cpus);

static struct unit *unit_of(enum plant_source source)
{
    return &this_cpu_ptr(&ibs_cpus)->units[source];
}

static u64 *ibs_register(u32 msr)
{
    return &this_cpu_ptr(&ibs_cpus)->registers[msr - MSR_AMD64_IBSFETCHCTL];
}

static bool is_counting(enum plant_source source)
{
    u64 control = unit_of(source)->control;

    if (source == PLANT_FETCH)
        return (control & (IBS_FETCH_ENABLE | IBS_FETCH_VAL)) == IBS_FETCH_ENABLE;
    return (control & (IBS_OP_ENABLE | IBS_OP_VAL)) == IBS_OP_ENABLE;
}

static u64 max_count(enum plant_source source)
{
    u64 control = unit_of(source)->control;

    return (control & 0xffff) * COUNT_STEP |
           (source == PLANT_OP ? control & IBS_OP_MAX_CNT_EXT_MASK : 0);
}

static u64 unit_rate(enum plant_source source)
{
    if (source == PLANT_FETCH)
        return FETCHES_PER_US;
    return unit_of(source)->control & IBS_OP_CNT_CTL ? OPS_PER_US : CYCLES_PER_US;
}

static u64 period_ns(enum plant_source source)
{
    return max_count(source) * NSEC_PER_USEC / unit_rate(source);
}

static u64 due_time(enum plant_source source)
{
    return is_counting(source) ? unit_of(source)->started + period_ns(source) : NEVER;
}

/* The count waits one step short of its end for a late tick, or a stop would lose the sample. */
static u64 read_control(enum plant_source source)
{
    struct unit *unit = unit_of(source);
    u64 count;

    if (!is_counting(source) || !max_count(source))
        return unit->control;
    count = (ktime_get_mono_fast_ns() - unit->started) * unit_rate(source) / NSEC_PER_USEC;
    count = min(count, max_count(source) - COUNT_STEP);
    if (source == PLANT_FETCH)
        return (unit->control & ~FETCH_COUNT) | count / COUNT_STEP << 16;
    return (unit->control & ~OP_COUNT) | count << 32;
}

u64 ibs_read_msr(u32 msr)
{
    if (msr == MSR_AMD64_IBSFETCHCTL || msr == MSR_AMD64_IBSOPCTL)
        return read_control(msr == MSR_AMD64_IBSOPCTL ? PLANT_OP : PLANT_FETCH);
    if (msr == MSR_AMD64_IBSFETCHLINAD || msr == MSR_AMD64_IBSOPRIP)
        unit_of(msr == MSR_AMD64_IBSOPRIP ? PLANT_OP : PLANT_FETCH)->was_read = true;
    return *ibs_register(msr);
}

void ibs_write_msr(u32 msr, u64 value)
{
    if (msr == MSR_AMD64_IBSFETCHCTL || msr == MSR_AMD64_IBSOPCTL) {
        struct unit *unit = unit_of(msr == MSR_AMD64_IBSOPCTL ? PLANT_OP : PLANT_FETCH);

        unit->control = value;
        unit->started = ktime_get_mono_fast_ns();
    }
}

static bool load_fetch(const struct moment *moment, struct unit *unit)
{
    struct plant_fetch fetch = ordinary_fetch;

    moment_variant(moment, PLANT_FETCH, &fetch, sizeof(fetch));
    if (unit->control & IBS_FETCH_L3MISSONLY && !(fetch.control & FETCH_L3_MISS))
        return false;
    unit->control &= ~(FETCH_RESULTS | FETCH_COUNT);
    unit->control |= (fetch.control & FETCH_RESULTS) | (unit->control & 0xffff) << 16;
    unit->control |= IBS_FETCH_VAL;
    *ibs_register(MSR_AMD64_IBSFETCHLINAD) = fetch.address ?: moment->regs->ip;
    *ibs_register(MSR_AMD64_IBSFETCHPHYSAD) = PHYSICAL_ADDRESS;
    *ibs_register(MSR_AMD64_ICIBSEXTDCTL) = fetch.extended;
    return true;
}

static bool load_op(const struct moment *moment, struct unit *unit)
{
    struct plant_op op = ordinary_op;

    moment_variant(moment, PLANT_OP, &op, sizeof(op));
    if (unit->control & IBS_OP_L3MISSONLY &&
        !(op.data3 & OP_L2_MISS && (op.data2 & OP_DATA_SOURCE) > 1))
        return false;
    unit->control = (unit->control & ~OP_COUNT) | IBS_OP_VAL;
    *ibs_register(MSR_AMD64_IBSOPRIP) = op.address ?: moment->regs->ip;
    *ibs_register(MSR_AMD64_IBSOPDATA) = op.data;
    *ibs_register(MSR_AMD64_IBSOPDATA2) = op.data2;
    *ibs_register(MSR_AMD64_IBSOPDATA3) = op.data3;
    *ibs_register(MSR_AMD64_IBSDCLINAD) = op.data_address;
    *ibs_register(MSR_AMD64_IBSDCPHYSAD) = PHYSICAL_ADDRESS;
    *ibs_register(MSR_AMD64_IBSBRTARGET) = op.branch_target;
    return true;
}

/* Loads the units whose period is used up, and returns whether any wants an interrupt. */
bool ibs_latch(struct moment *moment)
{
    bool any = false;

    for (enum plant_source source = PLANT_FETCH; source <= PLANT_OP; source++) {
        struct unit *unit = unit_of(source);
        u64 due = due_time(source);

        if (moment->now < due || !moment_allows(moment, source))
            continue;
        unit->lateness = min(moment->now - due, backlog_periods() * period_ns(source));
        unit->latched = source == PLANT_FETCH ? load_fetch(moment, unit) : load_op(moment, unit);
        if (!unit->latched) {
            moment_skip_variant(moment, source);
            unit->started = moment->now - unit->lateness;
            continue;
        }
        unit->was_read = false;
        unit->event = ibs_driver_event(source);
        unit->period = unit->event->hw.last_period;
        any = true;
    }
    return any;
}

/* After the interrupt. Emulation is slow, so the next period is timed from when this one ended. */
void ibs_settle(struct moment *moment)
{
    for (enum plant_source source = PLANT_FETCH; source <= PLANT_OP; source++) {
        struct unit *unit = unit_of(source);

        if (!unit->latched)
            continue;
        if (unit->was_read)
            moment_count(moment, source, unit->event, unit->period);
        unit->started = moment->now - unit->lateness;
        unit->latched = false;
    }
}

u64 ibs_next_due(const struct moment *moment)
{
    u64 next = NEVER;

    for (enum plant_source source = PLANT_FETCH; source <= PLANT_OP; source++)
        if (moment_allows(moment, source))
            next = min(next, due_time(source));
    return next;
}
