#include "functions.h"

#include <stdint.h>

/* A plan decides what each one reports; the names are those that the standard plan gives them. */
PLANTED_FUNCTION(icache_bound, 2048)
PLANTED_FUNCTION(itlb_bound, 2048)
PLANTED_FUNCTION(opcache_bound, 2048)
PLANTED_FUNCTION(dram_bound, 2048)
PLANTED_FUNCTION(remote_bound, 2048)
PLANTED_FUNCTION(dtlb_bound, 2048)
PLANTED_FUNCTION(mispredicting, 2048)
PLANTED_FUNCTION(mixed_causes, 2048)
PLANTED_FUNCTION(no_stalls, 2048)
PLANTED_FUNCTION(alpha, 2048)
PLANTED_FUNCTION(beta, 2048)
PLANTED_FUNCTION(delta, 2048)
PLANTED_FUNCTION(sprawling, 65536)

/* Globals for planted loads to read. */
char lookup_table[8192] = {1};
char zeroed_buffer[8192];

/* The magic is set here, so that not even the function's first instruction runs unplanted. */
void plant_run(struct plant *plant, void *function)
{
    plant->code_start = (uintptr_t)function;
    plant->code_end = plant->code_start + PLANTED_LOOP_BYTES;
    __asm__ volatile("mov %%rdi, %%r15; mov %[magic], %%r14; call *%[function]; xor %%r14d, %%r14d"
                     : "+D"(plant)
                     : [magic] "b"(PLANT_MAGIC), [function] "r"(function)
                     : "rax", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "r14", "r15", "cc",
                       "memory");
}
