/*
 * Shared libraries that few commands need are loaded on first use. Linked in, they would add 10 MiB
 * to the daemon, and put two TLS libraries into a privileged process.
 *
 *     #define FUNCTIONS(X) X(cs_open) X(cs_close)
 *     DEFINE_LIBRARY(capstone, "libcapstone.so.4", FUNCTIONS)
 *     TRY(capstone_load());
 *     capstone.cs_open(...);
 */
#pragma once

#include <stddef.h>

/* Fills `library`: a handle and then pointers in the order of `names`. Does so only once. */
int library_load(const char *soname, const char *const *names, size_t count, void *library);

#define LIBRARY_MEMBER(name) __typeof__(name) *name;
#define LIBRARY_NAME(name) #name,
#define DEFINE_LIBRARY(library, soname, FUNCTIONS)                                    \
    static struct {                                                                   \
        void *handle;                                                                 \
        FUNCTIONS(LIBRARY_MEMBER)                                                     \
    } library;                                                                        \
    static int library##_load(void)                                                   \
    {                                                                                 \
        static const char *const NAMES[] = {FUNCTIONS(LIBRARY_NAME)};                 \
        return library_load(soname, NAMES, sizeof(NAMES) / sizeof(*NAMES), &library); \
    }
