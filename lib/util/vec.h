/* A growing array of any type: VEC(int) numbers = {0}; vec_push(&numbers, 7); */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "lib/util/alloc.h"

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define vec_reserve(vec, wanted)                                                                \
    do {                                                                                        \
        size_t wanted_ = (wanted);                                                              \
        if (wanted_ > (vec)->capacity || !(vec)->items) {                                       \
            (vec)->capacity = wanted_ + (vec)->capacity + 4;                                    \
            (vec)->items = xreallocarray((vec)->items, (vec)->capacity, sizeof(*(vec)->items)); \
        }                                                                                       \
    } while (0)

#define vec_push(vec, ...)                          \
    do {                                            \
        vec_reserve(vec, (vec)->count + 1);         \
        (vec)->items[(vec)->count] = (__VA_ARGS__); \
        (vec)->count++;                             \
    } while (0)

#define vec_append(vec, first, how_many)                                           \
    do {                                                                           \
        size_t more_ = (how_many);                                                 \
        vec_reserve(vec, (vec)->count + more_);                                    \
        memcpy((vec)->items + (vec)->count, first, more_ * sizeof(*(vec)->items)); \
        (vec)->count += more_;                                                     \
    } while (0)

/* `item` is a pointer to each element in turn. */
#define vec_for_each(item, vec)                          \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         item && item < (vec)->items + (vec)->count; item++)

#define vec_free(vec)                       \
    do {                                    \
        free((vec)->items);                 \
        (vec)->items = NULL;                \
        (vec)->count = (vec)->capacity = 0; \
    } while (0)
