/*
 * Four loops, each made to stall in one way or in none. They are exported, so that a stripped
 * binary still names them.
 */
#pragma once

#include <stdint.h>

/* Once through 2 MiB of code, in an order that the processor cannot fetch ahead of. */
void workload_code_footprint(void);
/* Follows a chain of pointers for `steps`, a multiple of 8, and returns where it got to. */
void **workload_pointer_chase(void **at, uint64_t steps);
/* Both return the state for the next call. */
uint64_t workload_random_branch(uint64_t state, uint64_t steps);
uint64_t workload_plain_loop(uint64_t state, uint64_t steps);
