/* Functions that do nothing but wait while the model reports a plant's values for them. */
#pragma once

#include "../module/plant.h"

/* The loop lies in the first bytes; the rest is room for planted addresses. */
#define PLANTED_LOOP_BYTES 64

#define PLANTED_FUNCTION(name, bytes)                                                       \
    __attribute__((noinline, aligned(4096))) void name(const volatile struct plant *plant); \
    void name(const volatile struct plant *plant)                                           \
    {                                                                                       \
        while (!plant->done)                                                                \
            continue;                                                                       \
        __asm__ volatile("jmp 1f; .fill " #bytes ", 1, 0x90; 1:");                          \
    }

/* Calls a function made by PLANTED_FUNCTION, and returns when the plant is done. */
void plant_run(struct plant *plant, void *function);
