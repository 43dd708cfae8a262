/* empty_probe HZ COMMAND...: the floor. Runs it under an empty BPF program on the time event. */
#include <bpf/bpf.h>
#include <err.h>
#include <sys/ioctl.h>

#include "cli/sampling/child.h"
#include "daemon/events/explain.h"
#include "daemon/events/plan.h"
#include "lib/util/error.h"

static int attach(const struct planned_event *event)
{
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    int program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "empty", "Dual BSD/GPL", return_zero,
                                ARRAY_SIZE(return_zero), NULL);
    if (program < 0)
        return fail_errno("cannot load a BPF program: %m");
    cpu_mask_for_each(cpu, &event->cpus) {
        int fd = event_open(&event->attr, -1, cpu, -1, 0);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) ||
            ioctl(fd, PERF_EVENT_IOC_ENABLE))
            return fail_errno("cannot sample %s on CPU %d: %m", event->stream.event, cpu);
    }
    return 0;
}

static int run(int64_t frequency, char **command)
{
    _deinit_(child_deinit) struct child child = {0};
    _cleanup_(host_destroy) struct host *host = NULL;
    _cleanup_(plan_destroy) struct plan *plan = NULL;
    struct sampling_request request = {.sources = {true, {[SOURCE_TIME] = true}},
                                       .frequency = frequency};
    TRY(child_fork(&child, command));
    TRY(host_create("/proc", "/sys", &host));
    TRY(plan_create(host, &request, &plan));
    vec_for_each(event, &plan->events)
        TRY(attach(event));
    TRY(child_release(&child));
    return child_wait(&child);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: empty_probe HZ COMMAND...");
    int status = run(strtoll(argv[1], NULL, 10), argv + 2);
    if (status < 0)
        errx(1, "%s", error_message());
    return status;
}
