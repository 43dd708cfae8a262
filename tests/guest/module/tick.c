/*
 * The timer that drives the model, and the NMI that it raises.
 *
 * A CPU sends the NMI to itself, and the handler is given the registers that the timer
 * interrupted. No CPU waits for another, which a busy host may not be running; the price is that
 * no sample lands in code that has interrupts off.
 */
#include <linux/cpuhotplug.h>
#include <linux/hrtimer.h>

#include <asm/apic.h>
#include <asm/irq_regs.h>
#include <asm/nmi.h>

#include "model.h"

/* Whatever period is asked for, other code must get on: it runs three times as long as a tick. */
#define GAP_PER_TICK 3
#define SHORTEST_GAP_NS (200 * NSEC_PER_USEC)
#define LONGEST_GAP_NS NSEC_PER_MSEC
#define IDLE_GAP_NS (10 * NSEC_PER_MSEC)

struct ticker {
    struct hrtimer timer;
    struct moment moment;
    bool ibs_fired, nmi_expected;
};

static DEFINE_PER_CPU(struct ticker, tickers);

/* Returns the drivers' verdict, so that the kernel reports an NMI that neither of them claims. */
static int tick_nmi(unsigned int type, struct pt_regs *regs)
{
    struct ticker *ticker = this_cpu_ptr(&tickers);
    int handled;

    if (!READ_ONCE(ticker->nmi_expected))
        return NMI_DONE;
    handled = counters_interrupt(&ticker->moment);
    if (ticker->ibs_fired)
        handled += ibs_driver_interrupt(ticker->moment.regs);
    WRITE_ONCE(ticker->nmi_expected, false);
    return handled;
}

static void raise_nmi(struct ticker *ticker)
{
    WRITE_ONCE(ticker->nmi_expected, true);
    apic->send_IPI(smp_processor_id(), NMI_VECTOR);
    while (READ_ONCE(ticker->nmi_expected))
        cpu_relax();
    barrier();
}

static u64 next_tick(const struct moment *moment)
{
    u64 now = ktime_get_ns();
    u64 due = min(ibs_next_due(moment), counters_next_due(moment));
    u64 shortest = SHORTEST_GAP_NS;

    if (is_idle_task(current))
        return now + IDLE_GAP_NS;
    if (!moment->origin)
        shortest = clamp_t(u64, GAP_PER_TICK * (now - moment->now), shortest, 2 * LONGEST_GAP_NS);
    return max(now + shortest, min_t(u64, due, now + LONGEST_GAP_NS));
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
    struct ticker *ticker = container_of(timer, struct ticker, timer);
    struct moment *moment = &ticker->moment;
    struct pt_regs *regs = get_irq_regs();

    if (!regs) {
        hrtimer_forward_now(timer, LONGEST_GAP_NS);
        return HRTIMER_RESTART;
    }
    moment_begin(moment, regs);
    ticker->ibs_fired = ibs_latch(moment);
    if (counters_latch(moment) || ticker->ibs_fired)
        raise_nmi(ticker);
    ibs_settle(moment);
    moment_end(moment);
    hrtimer_set_expires(timer, (ktime_t)next_tick(moment));
    return HRTIMER_RESTART;
}

static int tick_cpu_online(unsigned int cpu)
{
    struct hrtimer *timer = &per_cpu(tickers, cpu).timer;

    hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
    timer->function = tick;
    hrtimer_start(timer, LONGEST_GAP_NS, HRTIMER_MODE_REL_PINNED_HARD);
    return 0;
}

static int tick_cpu_offline(unsigned int cpu)
{
    hrtimer_cancel(&per_cpu(tickers, cpu).timer);
    return 0;
}

int tick_start(void)
{
    int result = register_nmi_handler(NMI_LOCAL, tick_nmi, 0, "pmu_model");

    if (!result)
        result = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "pmu_model:tick", tick_cpu_online,
                                   tick_cpu_offline);
    return min(result, 0);
}
