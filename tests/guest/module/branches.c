/* LBRv2: the planted branch stack, after the privilege filter. Unplanted code has an empty one. */
#include "model.h"

#define BRANCH_TYPE GENMASK_ULL(23, 20)
#define BRANCHES_SINCE_EXEC 2

struct lbr_cpu {
    /* The last stack read, and who ran it. */
    struct plant_stack last;
    pid_t thread;
    u64 exec_id;

    /* A struct perf_branch_stack with room for its entries. */
    struct {
        u64 depth, hardware_index;
        struct plant_branch branches[PLANT_STACK_DEPTH];
    } delivered;
};

static DEFINE_PER_CPU(struct lbr_cpu, lbr_cpus);

bool branch_filter_is_supported(u64 filter)
{
    const u64 refused = PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_IN_TX |
                        PERF_SAMPLE_BRANCH_NO_TX | PERF_SAMPLE_BRANCH_CALL_STACK |
                        PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;

    return !(filter & refused);
}

/* Linux does not wipe the stack at exec: the first sample after one ends in the old program. */
static void keep_old_branches(struct plant_stack *stack, const struct plant_stack *old)
{
    stack->depth = min_t(u64, stack->depth, BRANCHES_SINCE_EXEC);
    for (u64 i = 0; i < old->depth && stack->depth < PLANT_STACK_DEPTH; i++)
        stack->branches[stack->depth++] = old->branches[i];
}

struct perf_branch_stack *branch_stack_read(struct moment *moment, u64 filter)
{
    struct lbr_cpu *cpu = this_cpu_ptr(&lbr_cpus);
    struct plant_stack stack = {0};

    moment_variant(moment, PLANT_STACK, &stack, sizeof(stack));
    stack.depth = min_t(u64, stack.depth, PLANT_STACK_DEPTH);
    moment->stale_stack = cpu->thread == current->pid && cpu->exec_id != current->self_exec_id;
    if (moment->stale_stack)
        keep_old_branches(&stack, &cpu->last);
    cpu->last = stack;
    cpu->thread = current->pid;
    cpu->exec_id = current->self_exec_id;

    cpu->delivered.depth = 0;
    cpu->delivered.hardware_index = 0;
    for (u64 i = 0; i < stack.depth; i++) {
        struct plant_branch branch = stack.branches[i];

        if (!(filter & ((s64)branch.to < 0 ? PERF_SAMPLE_BRANCH_KERNEL : PERF_SAMPLE_BRANCH_USER)))
            continue;
        if (!(filter & PERF_SAMPLE_BRANCH_TYPE_SAVE))
            branch.flags &= ~BRANCH_TYPE;
        cpu->delivered.branches[cpu->delivered.depth++] = branch;
    }
    return (struct perf_branch_stack *)&cpu->delivered;
}
