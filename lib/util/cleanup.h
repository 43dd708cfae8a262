/* Variables that release what they hold when they leave scope. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* After DEFINE_CLEANUP(struct x *, x_destroy): _cleanup_(x_destroy) struct x *x = NULL; */
#define DEFINE_CLEANUP(type, release)                \
    static inline void release##_cleanup(type *held) \
    {                                                \
        if (*held)                                   \
            release(*held);                          \
    }
#define _cleanup_(release) __attribute__((cleanup(release##_cleanup)))

/* For a struct held by value: _deinit_(x_deinit) struct x x = {0}; */
#define _deinit_(deinit) __attribute__((cleanup(deinit)))

static inline void free_cleanup(void *held)
{
    free(*(void **)held);
}

static inline void close_cleanup(const int *held)
{
    if (*held >= 0)
        close(*held);
}

DEFINE_CLEANUP(FILE *, fclose)

#define _cleanup_free_ _cleanup_(free)
#define _cleanup_close_ _cleanup_(close)
#define _cleanup_fclose_ _cleanup_(fclose)

/* Hand ownership on, so that the variable's cleanup does nothing. */
#define TAKE_PTR(pointer)                       \
    ({                                          \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })
#define TAKE_FD(fd)        \
    ({                     \
        int taken_ = (fd); \
        (fd) = -1;         \
        taken_;            \
    })
