/* TEST(name) { CHECK(...); } registers itself. The first failed check ends the test's process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/util/error.h"

void unit_register(const char *name, void (*test)(void));
_Noreturn void unit_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
_Noreturn void unit_skip(const char *reason);

#define TEST(name)                                                 \
    static void test_##name(void);                                 \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        unit_register(#name, test_##name);                         \
    }                                                              \
    static void test_##name(void)

void unit_check_integer(const char *file, int line, const char *what, int64_t got, int64_t want);
void unit_check_near(const char *file, int line, const char *what, double got, double want,
                     double tolerance);
void unit_check_text(const char *file, int line, const char *what, const char *got,
                     const char *want);
void unit_check_fails(const char *file, int line, const char *what, int result, const char *part);

#define CHECK(condition) ((condition) ? (void)0 : unit_fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQ(got, want) \
    unit_check_integer(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(want))
#define CHECK_NEAR(got, want, tolerance) \
    unit_check_near(__FILE__, __LINE__, #got, got, want, tolerance)
#define CHECK_TEXT(got, want) unit_check_text(__FILE__, __LINE__, #got, got, want)
#define CHECK_OK(call)                                                       \
    do {                                                                     \
        int checked_ = (call);                                               \
        if (checked_ < 0)                                                    \
            unit_fail(__FILE__, __LINE__, "%s: %s", #call, error_message()); \
    } while (0)
/* The call fails, with `part` in its message. */
#define CHECK_FAILS(call, part) unit_check_fails(__FILE__, __LINE__, #call, call, part)

/* The same sequence in every run. */
uint64_t unit_random(void);
/* A path in a folder that is removed after the test. */
const char *unit_path(const char *name);
