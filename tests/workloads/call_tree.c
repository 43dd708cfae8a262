/* Spends the given milliseconds of CPU time in leaf(), called by way of left() and right(). */
#include <stdlib.h>
#include <time.h>

#define KEPT static __attribute__((noinline, used))

static volatile unsigned long sink;

KEPT void leaf(int turns)
{
    volatile unsigned long value = 1; /* on the stack, so that the function has a frame */
    for (int i = 0; i < turns; i++)
        value = value * 31 + 7;
    sink = value + (unsigned long)__builtin_frame_address(0);
}

KEPT void left(void)
{
    leaf(70001);
    sink++;
}

KEPT void right(void)
{
    leaf(50021);
    sink--;
}

int main(int argc, char **argv)
{
    long ms = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    while (clock() < ms * (CLOCKS_PER_SEC / 1000)) {
        left();
        right();
    }
    return 0;
}
