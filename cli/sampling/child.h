/* The command that `record` runs. It is forked early, and held until sampling has begun. */
#pragma once

#include <sys/types.h>

enum {
    STATUS_SIGNALLED = 128 /* plus the signal */
};

struct child {
    pid_t pid; /* 0 if there is none, or once it has been waited for */
    int channel;
    const char *name;
};

/* Call before any thread is started, or any signal or limit is changed: the command inherits them.
 */
int child_fork(struct child *child, char **argv);
/* Returns once the command runs, or with the reason why it cannot. */
int child_release(struct child *child);
/* Its exit status as a shell would give it. */
int child_wait(struct child *child);
/* A child that was never released ends without running anything. */
void child_deinit(struct child *child);
