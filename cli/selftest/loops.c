#include "cli/selftest/loops.h"

#include "lib/util/random.h"

#ifdef __aarch64__
#define JUMP "b"
#else
#define JUMP "jmp"
#endif

/*
 * A jump in each 64-byte line of 512 pages: twice Zen's largest L2, and more jumps than its branch
 * target buffer holds. Within a page the order is line → 5 × line + 1 (mod 64), which visits every
 * line and ends in line 51. The pages come in turn, so only one fetch in 64 can miss the iTLB.
 */
__asm__(".pushsection .text.footprint, \"ax\"\n"
        ".balign 64\n"
        ".globl workload_code_footprint\n"
        ".type workload_code_footprint, %function\n"
        "workload_code_footprint:\n"
        ".Lfootprint:\n"
        ".set .Lline, 0\n"
        ".rept 512 * 64\n"
        "  .if .Lline % 64 == 51\n"
        "    " JUMP " .Lfootprint + 64 * (.Lline / 64 * 64 + 64)\n"
        "  .else\n"
        "    " JUMP " .Lfootprint + 64 * (.Lline / 64 * 64 + (5 * .Lline + 1) % 64)\n"
        "  .endif\n"
        "  .set .Lline, .Lline + 1\n"
        "  .org .Lfootprint + 64 * .Lline, 0xcc\n"
        ".endr\n"
        "ret\n"
        ".size workload_code_footprint, . - workload_code_footprint\n"
        ".popsection\n");

/* Unrolled, so that nearly every op is the load. */
__attribute__((noinline)) void **workload_pointer_chase(void **at, uint64_t steps)
{
    for (; steps; steps -= 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            at = *at;
    }
    return at;
}

__attribute__((noinline)) uint64_t workload_random_branch(uint64_t state, uint64_t steps)
{
    while (steps--)
        if (quick_random(&state) >> 31)
            __asm__ volatile("nop"); /* cannot become a conditional move */
    return state;
}

/* A chain of multiplies takes the same time wherever it lies. */
__attribute__((noinline)) uint64_t workload_plain_loop(uint64_t state, uint64_t steps)
{
    while (steps--)
        state *= state + 2;
    return state;
}
