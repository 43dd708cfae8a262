#include "daemon/events/event_names.h"

#define HARDWARE(event) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event
#define SOFTWARE(event) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event

static const struct generic_event EVENTS[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Core cycles while not halted"},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "Instructions retired"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches retired"},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Mispredicted branches retired"},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "Last-level cache lookups; L2 on AMD"},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "Last-level cache misses; L2 on AMD"},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Unhalted cycles of a clock that never scales"},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Bus cycles"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "Cycles in which the front end supplied nothing"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "Cycles in which the back end accepted nothing"},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "Nanoseconds by a per-CPU timer"},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "Nanoseconds that a task ran"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults"},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults that needed no I/O"},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for I/O"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Switches from one task to another"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Moves of a task to another CPU"},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES), "Switches to a task of another cgroup"},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that trapped"},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated"},
};

/* In the order of the kernel's cache ids, and of its operations, each as access and miss. */
static const char *const CACHES[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const OUTCOMES[] = {"loads",        "load-misses", "stores",
                                       "store-misses", "prefetches",  "prefetch-misses"};

bool generic_event_at(size_t index, struct generic_event *event)
{
    static _Thread_local char name[32];
    if (index < ARRAY_SIZE(EVENTS)) {
        *event = EVENTS[index];
        return true;
    }
    size_t cache = (index - ARRAY_SIZE(EVENTS)) / ARRAY_SIZE(OUTCOMES);
    size_t outcome = (index - ARRAY_SIZE(EVENTS)) % ARRAY_SIZE(OUTCOMES);
    if (cache >= ARRAY_SIZE(CACHES))
        return false;
    snprintf(name, sizeof(name), "%s-%s", CACHES[cache], OUTCOMES[outcome]);
    *event = (struct generic_event){name, NULL, PERF_TYPE_HW_CACHE,
                                    cache | outcome / 2 << 8 | outcome % 2 << 16,
                                    "Generic cache event; each CPU has only some of these"};
    return true;
}

bool generic_event_find(const char *name, struct generic_event *event)
{
    for (size_t i = 0; generic_event_at(i, event); i++)
        if (event_name_equal(name, event->name) ||
            (event->alias && event_name_equal(name, event->alias)))
            return true;
    return false;
}
