/*
 * Spins for 20 ms and does nothing else. Build with -static -nostartfiles: in a virtual machine,
 * glibc's start-up can spend a hundredth of that on asking an Intel CPU about its caches.
 */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* glibc's own would look for a vDSO that nothing has set up. */
#define clock_gettime(clock, now) syscall(SYS_clock_gettime, clock, now)
#include "tests/workloads/naming/spin.h"

void spin(void);

/* The entry point. */
void spin(void)
{
    burn(20);
    syscall(SYS_exit, 0);
}
