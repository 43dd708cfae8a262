/* Loops, calls and a library call in known numbers. With an argument it stops for a tracer first.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ROUNDS = 400
};

__attribute__((noinline)) static unsigned collatz_steps(unsigned number)
{
    unsigned steps = 0;
    for (; number > 4; steps++)
        number = number % 2 ? 3 * number + 1 : number / 2;
    return steps;
}

__attribute__((noinline)) unsigned rarely(unsigned number)
{
    return (getuid() > 1U << 31) + number;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        raise(SIGTRAP);
    unsigned sum = 0;
    for (unsigned i = 0; i < ROUNDS; i++) {
        sum += collatz_steps(i % 24);
        if (i % 10 == 0)
            sum += rarely(i);
    }
    if (argc > 1)
        _exit(0);
    printf("%u\n", sum);
    return 0;
}
