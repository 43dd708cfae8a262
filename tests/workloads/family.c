/*
 * A process with threads and children, each named for what it is. It prints the worker's thread id
 * once the old ones exist. When a line arrives on stdin they all use 100 ms of CPU, with new ones.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/util/clock.h"

static int gate[2];

static void *work(void *name)
{
    char nothing;
    prctl(PR_SET_NAME, name);
    if (read(gate[0], &nothing, 1) < 0)
        abort();
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < 100 * NS_PER_MS)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    return NULL;
}

static void *announce_then_work(void *name)
{
    printf("%d\n", gettid());
    fflush(stdout);
    return work(name);
}

static void start_child(char *name, char *grandchild_name)
{
    if (fork())
        return;
    close(gate[1]);
    if (grandchild_name)
        start_child(grandchild_name, NULL);
    work(name);
    wait(NULL);
    _exit(0);
}

int main(void)
{
    pthread_t threads[3];
    if (pipe(gate) < 0)
        return EXIT_FAILURE;
    start_child("old child", "old grandchild");
    pthread_create(&threads[0], NULL, work, "real time");
    if (pthread_setschedparam(threads[0], SCHED_FIFO, &(struct sched_param){1}))
        fputs("no real-time scheduling\n", stderr);
    pthread_create(&threads[1], NULL, announce_then_work, "worker");
    getchar();
    close(gate[1]);
    gate[1] = -1;
    start_child("new child", "new grandchild");
    pthread_create(&threads[2], NULL, work, "new thread");
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
